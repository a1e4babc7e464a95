"""Checkpoints of a program's own state: arrays of any library, values and objects."""

import atexit
import operator
import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from libgpm._abi import Abi
from libgpm.checkpoint._backlog import Backlog
from libgpm.checkpoint._description import names_in, text_of
from libgpm.checkpoint._disk import Disk
from libgpm.checkpoint._file import MAX_TAG
from libgpm.checkpoint._flatten import Flat
from libgpm.checkpoint._history import History
from libgpm.checkpoint._layout import Located, lay_out
from libgpm.checkpoint._mover import Link
from libgpm.checkpoint._opening import Opening, make_directory
from libgpm.checkpoint._overlap import Overlap
from libgpm.checkpoint._process import Task, signals_deferred, warn
from libgpm.checkpoint._ranks import connect
from libgpm.checkpoint._restoring import Restoring
from libgpm.checkpoint._runs import open_pool
from libgpm.checkpoint._saving import Saving
from libgpm.checkpoint._steps import Step, choose, numbers_of
from libgpm.device import Device
from libgpm.errors import Code, GpmError
from libgpm.pool import Durability, Pool


class Checkpoint:
    """Saves `state` under `name` in `pool`, and restores it in place.

    `state` maps names to arrays, values, generators, objects with `state_dict` and
    `load_state_dict`, or more of the same. It is read again at every call, so it may change.

    With `disk`, a directory, saves are also written there in the background, and the newest `keep`
    steps stay. Together the pool and the disk must survive what is `needed`. An `incremental` save
    writes only the chunks that have changed. What the optimiser in `overlap` owns is saved with no
    copy in GPU memory. With `group`, of torch.distributed, every rank makes the same calls.

    Every call raises what an earlier save has failed with in the background.
    """

    def __init__(
        self,
        name: str,
        state: Any,
        *,
        pool: Pool | str | os.PathLike[str] | None = None,
        disk: str | os.PathLike[str] | None = None,
        needed: Durability = "process",
        incremental: bool = False,
        keep: int = 1,
        overlap: Any = None,
        group: Any = None,
    ) -> None:
        self._turn, self._closed = threading.RLock(), True
        _check_options(name, disk, keep, incremental, overlap)
        self.name, self._state, self._process = name, state, os.getpid()
        self.metadata: Any = None
        """Of the checkpoint that was last restored."""
        self.skipped: list[str] = []
        """What the last restore with `strict=False` left as it was."""
        with ExitStack() as undo:
            undo.callback(self.close)  # a signal's handler may raise once it is open
            with signals_deferred():
                self._open(pool, disk, needed, incremental, keep, overlap, group)
            undo.pop_all()

    def _open(
        self,
        pool: Any,
        disk: Any,
        needed: Durability,
        incremental: bool,
        keep: int,
        overlap: Any,
        group: Any,
    ) -> None:
        name, state = self.name, self._state
        with ExitStack() as undo:
            peers, disk_peers = connect(group)
            undo.callback(peers.close)
            undo.callback(disk_peers.close)
            peers.together(lambda: self._open_places(pool, disk, needed))
            self._link = link = undo.enter_context(Link(self._pool._abi))
            size = peers.together(lambda: _expected_size(state, self._pool._abi))
            opening, backlog = Opening(self._pool, name, peers, undo), None
            if self._disk:
                entry = opening.with_disk(self._disk, link)
                assert opening.directory
                backlog = Backlog(Disk(opening.directory, opening.claim, entry, disk_peers, keep))
            else:
                entry = opening.without_disk(link)
            self._history = History(entry, opening.directory, backlog, peers)
            peers.together(lambda: self._make_room(size))
            overlapped = None if overlap is None else Overlap(overlap)
            self._saving = Saving(self._history, link, overlapped, incremental)
            undo.pop_all()
            # Not `__del__`: the collector frees a cycle's native objects before it calls that.
            parts = self._saving, self._history, link
            self._finalizer = weakref.finalize(self, _close_unattended, self._process, *parts)
            atexit.register(self._finalizer)  # now, so that it runs before the context is ended
            self._closed = False

    def _open_places(self, pool: Any, disk: Any, needed: Durability) -> None:
        self._pool = pool = open_pool(pool)
        self.name in pool  # noqa: B015 - refuses an impossible name
        self._disk = None
        if disk is not None:
            self._disk = make_directory(pool, self.name, Path(disk).expanduser())
        if self._disk is None or self.durability != "power":
            Pool(Device(pool._abi.path), (self._disk or pool).path, needed)

    def _make_room(self, size: int) -> None:
        """A run that has something to restore may do that with no room in the pool."""
        entry = self._history.entry
        try:
            entry.check_room(size)
            if not entry.file:
                entry.rehouse(size, [])
        except GpmError as error:
            if error.code != Code.NO_SPACE or not self._history.local_steps():
                raise
            warn(f"{self.name} can be restored, but not saved. {error}")

    @property
    def durability(self) -> Durability:
        """What a checkpoint survives once `wait` has returned."""
        return "power" if self._disk and not self._disk.on_tmpfs else self._pool.durability

    @contextmanager
    def _call(self) -> Iterator[None]:
        """Other threads and signal handlers come before a call or after it."""
        if self._process != os.getpid():
            raise GpmError(
                Code.INVALID_ARGUMENT, f"The checkpoint {self.name} is closed in a forked child."
            )
        with signals_deferred(), self._turn:
            if self._closed:
                raise GpmError(Code.INVALID_ARGUMENT, f"The checkpoint {self.name} is closed.")
            self._saving.settle()
            yield

    @property
    def bytes_written(self) -> int:
        """To the pool by the last save, which it waits for. Before the first it is 0."""
        self.wait(disk=False)
        return self._saving.written

    def save(
        self,
        step: int,
        metadata: Any = None,
        *,
        wait: bool = True,
        stream: Any = None,
        tag: str | None = None,
    ) -> None:
        """Saves the arrays as their producer's stream, or `stream`, will leave them.

        It waits until the pool holds the checkpoint. With `wait=False` it only queues a snapshot on
        that stream, whose later work may change the arrays at once. A step with a `tag` reaches the
        disk, and stays there until another is given that tag.
        """
        if not isinstance(step, int | np.integer) or not 0 <= step < 1 << 64:
            raise GpmError(Code.INVALID_ARGUMENT, f"A step is a whole number from 0, not {step!r}.")
        if tag is not None:
            _check_tag(tag, has_disk=self._disk is not None)
        with self._call():
            self._saving.save(self._state, operator.index(step), metadata, tag or "", wait, stream)

    def restore(
        self,
        *,
        step: int | None = None,
        tag: str | None = None,
        only: str | int | Iterable[str | int] | None = None,
        strict: bool = True,
        take_older: bool = False,
        stream: Any = None,
    ) -> int | None:
        """Verifies the newest checkpoint, or that `step` or `tag`, then overwrites the state and
        waits. Returns its step, or None if nothing was ever saved.

        `only` names the top-level entries to restore. Unless it is `strict`, what does not match is
        left alone and reported. A damaged checkpoint is an error, unless `take_older` is set.
        After an error the state is as it was.
        """
        with self._call():
            history = self._history
            names, newest = names_in(only), step is None and tag is None
            restoring = Restoring(self._state, self._link, history.peers, names, strict, stream)
            try:
                if newest:
                    restoring.anticipate(history.entry)
                if history.backlog:
                    history.peers.together(history.backlog.check)
                steps = history.survey().steps
                if newest:
                    history.report_losses()
                candidates = choose(steps, step, tag, take_older, self.name)
                chosen = self._first_whole(restoring, candidates, len(steps) > len(candidates))
                if chosen:
                    self._apply(restoring, chosen)
            finally:
                restoring.close()
            return chosen.step if chosen else None

    def _first_whole(self, restoring: Restoring, steps: list[Step], has_more: bool) -> Step | None:
        for step in steps:
            try:
                self._history.peers.together(partial(self._prepare, restoring, step))
                return step
            except GpmError as error:
                if error.code != Code.DAMAGED_CHECKPOINT:
                    raise
                if step is steps[-1]:
                    advice = " An older one can be taken, with take_older=True." * has_more
                    raise GpmError(error.code, f"{error}.{advice}") from None
        return None

    def _prepare(self, restoring: Restoring, step: Step) -> None:
        """From the first of its copies that is whole."""
        history, troubles = self._history, [step.trouble] if step.trouble else []
        for parts in step.copies(history.peers.rank, history.peers.world):
            try:
                restoring.prepare(history.entry, parts)
            except GpmError as error:
                if error.code != Code.DAMAGED_CHECKPOINT:
                    raise
                history.reject(parts[0])
                troubles.append(str(error))
            else:
                restoring.remarks += [f"{it}. Its other copy was taken." for it in troubles]
                return
        raise GpmError(Code.DAMAGED_CHECKPOINT, ". ".join(troubles))

    def _apply(self, restoring: Restoring, step: Step) -> None:
        peers = self._history.peers
        with peers.announcing_failure():
            restoring.apply()
        try:
            peers.share(None)
        except GpmError:
            restoring.undo()
            raise
        restoring.commit()
        self.metadata, self.skipped = restoring.metadata, restoring.skipped
        self._saving.has_restored = True
        self._history.restored(step)
        for remark in restoring.remarks:
            warn(remark)
        if self.skipped:
            more = f", and {len(self.skipped) - 20} more" * (len(self.skipped) > 20)
            warn(
                f"These do not match, and were not restored: {', '.join(self.skipped[:20])}{more}."
            )

    def steps(self) -> list[int]:
        """The steps that can be restored, newest first. It waits for the disk's current write."""
        with self._call():
            return numbers_of(self._history.survey().steps)

    def wait(self, *, disk: bool = True) -> None:
        """Until the last save is in the pool and, unless `disk` is false, on the disk."""
        with self._call():
            if disk:
                self._history.wait_for_disk(verifies=True)
            elif self._history.backlog:
                self._history.backlog.check()

    def close(self) -> None:
        """Waits, then frees the GPU memory and the lock. The checkpoints stay."""
        if self._closed or self._process != os.getpid():
            return
        with signals_deferred(), self._turn:
            if not self._closed:
                self._closed = True
                atexit.unregister(self._finalizer)
                self._finalizer.detach()
                _close(self._saving, self._history, self._link, verifies=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _close(saving: Saving, history: History, link: Link, verifies: bool) -> None:
    with ExitStack() as each:  # whatever fails, the rest is done
        for part in (link, history, saving):
            each.callback(part.close)
        each.callback(history.wait_for_disk, verifies)
        saving.settle()


def _close_unattended(process: int, saving: Saving, history: History, link: Link) -> None:
    """Python prints what this raises, so a failure in the background is still not lost."""
    if process != os.getpid():
        return
    close = partial(_close, saving, history, link, verifies=False)
    if Task.is_inside():  # the collector may run on a thread that closing has to wait for
        threading.Thread(target=close).start()
    else:
        close()


def _check_options(name: Any, disk: Any, keep: Any, incremental: bool, overlap: Any) -> None:
    if not isinstance(name, str):
        why = f"A checkpoint's name is text, not {name!r}."
    elif not isinstance(keep, int | np.integer) or keep < 1:
        why = f"keep is a whole number from 1, not {keep!r}."
    elif keep > 1 and disk is None:
        why = "Older steps are kept on the disk, so keep needs disk=DIRECTORY."
    elif incremental and overlap is not None:
        why = "An incremental save needs a snapshot, so it cannot be combined with overlap."
    else:
        return
    raise GpmError(Code.INVALID_ARGUMENT, why)


def _check_tag(tag: Any, has_disk: bool) -> None:
    if not isinstance(tag, str) or not tag.isprintable() or not 0 < len(tag.encode()) <= MAX_TAG:
        why = f"A tag is printable text of 1 to {MAX_TAG} bytes, not {tag!r}."
    elif not has_disk:
        why = "A tagged step is kept on the disk, so a tag needs disk=DIRECTORY."
    else:
        return
    raise GpmError(Code.INVALID_ARGUMENT, why)


def _expected_size(state: Any, abi: Abi) -> int:
    """Of a save of the state as it is now. An object's arrays may not be ready before its first
    step, so what is wrong with them is left for the first save to say."""
    flat = Flat(state, lenient=True)
    try:
        layout = lay_out(Located(flat, abi), [], None)
        return layout.size + len(text_of(layout.text, flat.state, None))
    except GpmError:
        if not flat.held:
            raise
        return 0
