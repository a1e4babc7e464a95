"""Restoring one save into a live state, all of it or nothing."""

import copy
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from libgpm._arrays import Unusable, is_jax, is_torch
from libgpm.checkpoint import _sharded
from libgpm.checkpoint._containers import Path, container_of, name_of
from libgpm.checkpoint._entry import Entry
from libgpm.checkpoint._file import SaveFile
from libgpm.checkpoint._filling import Filling
from libgpm.checkpoint._flatten import SCALARS, Flat
from libgpm.checkpoint._gather import Box, Gathering
from libgpm.checkpoint._generators import accessors_of
from libgpm.checkpoint._kinds import Kind
from libgpm.checkpoint._layout import Streams, checked
from libgpm.checkpoint._libraries import Found, find, is_array
from libgpm.checkpoint._mover import Link, from_torch
from libgpm.checkpoint._plan import Load, Plan, mismatch
from libgpm.checkpoint._process import warn
from libgpm.checkpoint._ranks import Peers
from libgpm.checkpoint._saved import Saved
from libgpm.checkpoint._source import SlotSource, Source
from libgpm.errors import Code, GpmError

_LARGE = 1 << 20
"""PyTorch takes smaller tensors from blocks of their own."""


class _Refusal(Exception):
    def __init__(self, path: Path, why: str) -> None:
        self.path, self.why = path, why


class Restoring:
    """`prepare` verifies a save and changes nothing. `apply` changes the state, and `undo` takes
    that back. The save and the memory that it borrows are held until `close`."""

    def __init__(
        self,
        state: Any,
        link: Link,
        peers: Peers,
        only: Collection[Any] | None,
        strict: bool,
        stream: Any,
    ) -> None:
        self._state, self._link, self._peers = state, link, peers
        self._only, self._strict, self._stream = only, strict, stream
        self._resources = ExitStack()
        self._refusals: dict[Path, list[str]] = {}
        self._loaded: list[tuple[Load, Any]] = []
        self._is_backed_up = False
        self._streams = Streams()
        self._early: SlotSource | None = None
        self.remarks: list[str] = []

    def anticipate(self, entry: Entry) -> None:
        """The entry's newest save is nearly always the one that is taken. Once the GPU's context
        is known, it can cross the link while the run's other files and the state are looked at."""
        if self._link.has_context and (saves := entry.saves()) and not saves[0].damaged:
            with suppress(GpmError):  # `prepare` meets it again, if that save is taken
                self._early = self._open_slot(entry, saves[:1])

    def prepare(self, entry: Entry, parts: list[Saved]) -> None:
        early, self._early = self._early, None
        if not early or parts != [early.saved]:
            early = None
            self.close()
        self._file, self._step = parts[0].path, parts[0].step
        self._streams = Streams()
        self._flat = Flat(self._state, lenient=True)
        self._adopt_gpu()
        self._source = early or self._open_slot(entry, parts) or self._gather(entry, parts)
        try:
            self._warm_allocator()
            self._make_plan()
        finally:
            self._source.verify()  # damage explains a mismatch, and comes first

    def _adopt_gpu(self) -> None:
        for array in self._flat.arrays:
            if is_jax(array) or (is_torch(array) and not array.is_cuda):
                continue
            with suppress(Unusable):
                found = checked(find(array), self._link._abi.emulated)
                if found.kind.on_gpu and found.kind.size:
                    self._streams.note(found)
                    self._link.adopt(found.address, self._streams.handles(self._stream))
                    return

    def _open_slot(self, entry: Entry, parts: list[Saved]) -> SlotSource | None:
        """None unless the save is in the writer's own file."""
        file, saved = entry.file, parts[0]
        if not isinstance(file, SaveFile) or parts != [saved] or saved.path != file.path:
            return None
        source = SlotSource(self._link, file, entry.mover, saved, self._resources)
        source.start(self._only, self._streams.torch_device)
        return source

    def _gather(self, entry: Entry, parts: list[Saved]) -> Source:
        file, saved = entry.file, parts[0]
        rank, world = self._peers.rank, self._peers.world
        with ExitStack() as files:
            gathering = Gathering(parts, rank, self._only, self._box_for, files, file)
            gathered = Source.gathered(self._link, gathering)
            if (saved_world := saved.label.world) != world:
                self._remark_on_ranks(gathering, saved_world)
        return gathered

    def _remark_on_ranks(self, gathering: Gathering, saved_world: int) -> None:
        rank, world = self._peers.rank, self._peers.world
        said = f"Step {self._step} was saved by {saved_world} ranks, and is restored by {world}. "
        if rank >= saved_world and (names := gathering.differing(range(saved_world))):
            self.remarks.append(said + f"Rank {rank} takes rank 0's {', '.join(names)}.")
        elif rank >= saved_world:
            self.remarks.append(said + f"Rank {rank} takes rank 0's values and generators.")
        elif rank == 0 and (names := gathering.differing(range(world, saved_world))):
            self.remarks.append(
                said + f"What ranks {world} and up held of their own in {', '.join(names)} "
                "now has no owner."
            )

    def _box_for(self, path: Path, kind: Kind) -> Box | None:
        assert kind.shard
        live = self._at(self._state, path)
        if _sharded.is_sharded(live) and tuple(live.shape) == kind.shard.whole:
            return _sharded.box_of(kind.shard.whole, live.device_mesh, live.placements)
        if is_array(live):
            return None
        sharded = list(filter(_sharded.is_sharded, self._flat.arrays))
        model = _sharded.model_for(kind.shard, sharded)
        return _sharded.box_of(kind.shard.whole, *model) if model else None

    def _at(self, node: Any, path: Path) -> Any:
        """The live entry, or None."""
        for key in path:
            while id(node) in self._flat.held:
                node = self._flat.held[id(node)][1]
            node = _child(node, key)
        return node

    def _warm_allocator(self) -> None:
        """PyTorch then cuts the new tensors from one block. Hundreds of calls to the driver would
        each wait for the pinning of the pool."""
        described, device = self._source.described, self._streams.torch_device
        if device is None or self._only is not None or self._peers.world > 1:
            return
        places = zip(described.offsets, described.kinds, strict=True)
        saved = {at: kind.size for at, kind in places if kind.on_gpu and kind.size > _LARGE}
        live = (it for it in self._flat.arrays if is_torch(it) and it.is_cuda)
        missing = sum(saved.values()) - sum(n for it in live if (n := it.nbytes) > _LARGE)
        if missing > 64 * _LARGE and self._link.free_memory() > 2 * missing:
            from_torch(missing, device)

    def _make_plan(self) -> None:
        flat, described = self._flat, self._source.described
        self._filling = Filling(self._link, self._source, flat.arrays, self._streams)
        self._plan = Plan(self._filling, flat.held, self._strict, self._refusals, self._file)
        self._plan.match(self._state, described.state, self._only)
        self.metadata = self._filling.build(described.metadata, ("the metadata",))
        self._filling.finish_planning()

    @property
    def skipped(self) -> list[str]:
        return sorted(self._plan.skipped)

    def apply(self) -> None:
        """Fills the arrays, and has the objects load their states."""
        while True:
            try:
                return self._try()
            except _Refusal as refusal:
                self.undo()
                if self._strict:
                    raise mismatch(self._file, refusal.why) from refusal.__cause__
                self._refusals.setdefault(refusal.path, []).append(refusal.why)
                self._flat = Flat(self._state, lenient=True)
                self._make_plan()
            except BaseException:
                self.undo()
                raise

    def _try(self) -> None:
        plan = self._plan
        befores = [_kept(load) for load in plan.loads]
        self._is_backed_up = False
        if plan.loads or self._peers.world > 1:
            self._filling.back_up(self._stream)
            self._is_backed_up = True
        self._filling.fill(self._stream)
        with _not_copied(self._filling.tensors_in_place() if plan.loads else []):
            for load, before in zip(plan.loads, befores, strict=True):
                self._loaded.append((load, before))
                _load(load)

    def undo(self) -> None:
        if not self._is_backed_up:
            return
        self._filling.put_back()
        with _not_copied(self._filling.tensors_in_place()):
            while self._loaded:
                load, before = self._loaded.pop(0)
                try:
                    load.accessors.set(before)
                except Exception as error:
                    name = name_of(load.path) or "The state"
                    warn(f"{name} does not take back its own state, and may have changed: {error}")

    def commit(self) -> None:
        """Puts the other values in their places, which cannot fail."""
        for container, items in self._plan.edits:
            container.fill(container.node, items)

    def close(self) -> None:
        if filling := getattr(self, "_filling", None):
            filling.release()
        self._resources.close()


def _child(node: Any, key: Any) -> Any:
    if isinstance(node, dict):
        return node.get(key)
    container = container_of(node)
    return container.items.get(key) if container else None


def _load(load: Load) -> None:
    name = name_of(load.path) or "the state"
    try:
        load.accessors.set(load.state)
    except Exception as error:
        if type(error).__name__ == "OutOfMemoryError":
            raise GpmError(Code.OUT_OF_DEVICE_MEMORY, f"Cannot restore {name}: {error}") from error
        raise _Refusal(load.path, f"{name} refuses what was saved for it ({error})") from error
    if not load.unfit:
        return
    # An object that kept an array which does not fit has converted the saved one, or ignored it.
    now = load.accessors.get()
    for path, (was, saved, why) in load.unfit.items():
        array = now
        for key in path:
            array = _child(array, key)
        if (was.kind.size or saved.size) and _is_still(was, array):
            raise _Refusal(load.path, why)


def _is_still(was: Found, array: Any) -> bool:
    try:
        now = find(array) if is_array(array) else None
    except Unusable:
        return False
    return now is not None and (now.address, now.kind.dtype, now.kind.shape) == (
        was.address,
        was.kind.dtype,
        was.kind.shape,
    )


def _kept(load: Load) -> Any:
    """The object's state as it is now, in containers of its own. Arrays that are filled in place
    are backed up apart, and those that the object may convert into are copied here."""

    def kept(node: Any, path: Path) -> Any:
        if type(node) in SCALARS or accessors_of(node):
            return node
        if is_array(node):
            if path not in load.unfit:
                return node
            return node.detach().clone() if is_torch(node) else _copied(node)
        if not (container := container_of(node)):
            return copy.copy(node) if isinstance(node, set | bytearray) else node
        return container.rebuilt({k: kept(it, (*path, k)) for k, it in container.items.items()})

    return kept(load.before, ())


def _copied(array: Any) -> Any:
    return array.copy() if hasattr(array, "copy") else array


@contextmanager
def _not_copied(tensors: list[Any]) -> Iterator[None]:
    """An optimiser deep-copies what it is given. A tensor that was filled in place, such as its
    learning rate, must stay its own: a CUDA graph or a scheduler may refer to it."""
    for tensor in tensors:
        tensor.__deepcopy__ = lambda _, tensor=tensor: tensor
    try:
        yield
    finally:
        for tensor in tensors:
            vars(tensor).pop("__deepcopy__", None)
