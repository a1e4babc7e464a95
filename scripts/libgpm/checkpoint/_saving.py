"""One save after another, each waited for or in the background."""

import sys
from typing import Any

from numpy.typing import NDArray

from libgpm.checkpoint import _tree
from libgpm.checkpoint._containers import Path, name_of
from libgpm.checkpoint._description import text_of
from libgpm.checkpoint._file import reopen
from libgpm.checkpoint._flatten import Flat
from libgpm.checkpoint._history import History
from libgpm.checkpoint._kinds import Kind
from libgpm.checkpoint._layout import Layout, Located, lay_out
from libgpm.checkpoint._mover import Block, Link, from_torch
from libgpm.checkpoint._overlap import Overlap
from libgpm.checkpoint._process import Task, is_crash_test, warn
from libgpm.checkpoint._steps import SUPERSEDED, Step
from libgpm.errors import Code, GpmError

_SMALL = 32 << 20
"""A step does not miss a snapshot of this size."""


class Saving:
    def __init__(
        self, history: History, link: Link, overlap: Overlap | None, incremental: bool
    ) -> None:
        self._history, self._link, self._overlap = history, link, overlap
        self._incremental = incremental
        self.written = 0
        self.has_restored = False
        self._pending: Task | None = None
        self._layout: Layout | None = None
        self._snapshot: Block | None = None
        """One that is the driver's is kept for the next save, since freeing it would stall."""

    def settle(self) -> None:
        """Waits for the save in the background, and raises what it has failed with."""
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def close(self) -> None:
        self._snapshot = None
        if self._overlap:
            self._overlap.close()

    def save(self, state: Any, step: int, metadata: Any, tag: str, wait: bool, stream: Any) -> None:
        history = self._history
        others = [] if history.has_saved else history.survey().steps
        record = history.next_record(step, tag)
        with history.peers.announcing_failure():
            if history.backlog:
                history.backlog.check()
            slot, held, later = self._begin(Flat(state, metadata), others, wait, stream)
        deferred = is_crash_test(self._link._abi)
        # Only an optimiser waits for the reading alone, which then needs a thread of its own.
        reading = Task(lambda: self._finish(held), deferred or not (later and self._overlap))
        if self._overlap:
            self._overlap.reading = reading
        if not later:
            self._publish(slot, record, reading, wait or history.peers.world == 1)
        else:
            self._pending = Task(lambda: self._publish(slot, record, reading, True), deferred)

    def _begin(
        self, flat: Flat, others: list[Step], wait: bool, stream: Any
    ) -> tuple[int, list[Any], bool]:
        """Returns the slot, what must stay alive until it is filled, and whether a thread is to
        fill it."""
        arrays, link = Located(flat, self._link._abi), self._link
        steady = self._overlap.steady_addresses() if self._overlap else []
        self._layout = layout = lay_out(arrays, steady, self._layout)
        text = text_of(layout.text, flat.state, flat.metadata)
        if not self.has_restored:
            _refuse_another_state(flat, layout, others, self._history)
        streams, device = arrays.streams.handles(stream), arrays.streams.torch_device
        if layout.gpu_end:
            link.adopt(int(layout.rows[0, 0]), streams)
        slot = self._history.prepare(layout.size + len(text))
        mover = self._history.entry.mover
        has_memory = bool(layout.gpu_end) and link.provide(len(layout.rows), device)
        later, snapshot = has_memory and not wait, None
        if later and (size := layout.gpu_end - layout.steady_end):
            snapshot = self._room_for_snapshot(size, device)
            later = snapshot is not None
            streams = list(dict.fromkeys([*streams, *arrays.streams.of_torch()]))
        try:
            mover.begin(slot, layout, text, streams, snapshot, later, self._incremental)
        except GpmError as error:
            if error.code != Code.OUT_OF_DEVICE_MEMORY:
                raise
            link.take_back()  # even a kernel's code takes GPU memory
            later, snapshot = False, None
            mover.begin(slot, layout, text, streams, None, False, self._incremental)
        if layout.gpu_end and not wait and not later:
            name = self._history.entry.label.name
            warn(f"The GPU has no room for a snapshot of {name}, so this save has blocked.")
        is_tight = (
            snapshot and snapshot.size > _SMALL and device is not None and link.is_tight(device)
        )
        if snapshot and is_tight and (copying := mover.queue_snapshot()):
            # The allocator may then hand the memory to the next step, once the copy has ended.
            snapshot.holder.record_stream(sys.modules["torch"].cuda.ExternalStream(copying, device))
            snapshot = None
        if later and arrays.streams.unknown and stream is None:
            link.wait(streams[0])
        return slot, [flat, arrays, snapshot], later

    def _room_for_snapshot(self, size: int, device: Any) -> Block | None:
        if device is not None:
            return from_torch(size, device)
        if not self._snapshot or self._snapshot.size < size:
            self._snapshot = None
            self._snapshot = self._link.allocate(size)
        return self._snapshot

    def _finish(self, held: list[Any]) -> None:
        try:
            unchanged = self._history.entry.mover.finish()
        finally:
            held.clear()
        if not unchanged:
            raise GpmError(
                Code.ABORTED,
                "A tensor of the optimiser in overlap= changed outside its step while it was being "
                "saved, so that save was dropped. The one before it stands.\nMake such a change "
                "before the save, or after wait(disk=False), or leave overlap= out.",
            )

    def _publish(self, slot: int, record: NDArray[Any], reading: Task, waits: bool) -> None:
        """Unless it `waits` for the other ranks, a thread does."""
        history = self._history
        with history.peers.announcing_failure():
            reading.result()
            self.written = history.entry.mover.publish(record)
        history.entry.mover.prepare_slots()
        if waits:
            history.acknowledge(slot, record)
        else:
            self._pending = Task(lambda: history.acknowledge(slot, record))


def _refuse_another_state(flat: Flat, layout: Layout, steps: list[Step], history: History) -> None:
    """A run that has not restored may be another program, which has been given this name."""
    peers = history.peers
    for step in steps:
        try:
            parts = next(step.copies(peers.rank, peers.world), None)
            if not parts or step.standing == SUPERSEDED:
                continue
            saved = parts[peers.rank if peers.rank < len(parts) else 0]
            with reopen(saved) as file:
                described = file.describe(saved)
        except GpmError:
            continue
        theirs = _shapes_of(described.state, described.kinds)
        ours = _shapes_of(_tree.Reader().read(flat.state), layout.kinds)
        if differing := [p for p in {**theirs, **ours} if theirs.get(p, 0) != ours.get(p, 0)]:
            raise GpmError(
                Code.MISMATCH,
                f"{saved.path} holds step {saved.step} of another state: the two differ in "
                f"{name_of(differing[0])}.\nNothing was overwritten. Call restore() before the "
                "first save to go on from it, or use another name.",
            )
        return


def _shapes_of(tree: Any, kinds: list[Kind]) -> dict[Path, Any]:
    """What must be the same in two saves of one state."""
    return {
        path: (kinds[leaf.index].dtype, kinds[leaf.index].whole_shape)
        if isinstance(leaf, _tree.Leaf)
        else None
        for path, leaf in _tree.leaves(tree)
    }
