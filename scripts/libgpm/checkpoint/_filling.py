"""The arrays that a restore fills: new ones, and live ones in place."""

import ctypes
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from libgpm._arrays import Unusable, is_torch
from libgpm.checkpoint import _creating, _sharded, _tree
from libgpm.checkpoint._containers import Path, name_of
from libgpm.checkpoint._kinds import Kind
from libgpm.checkpoint._layout import Streams, checked
from libgpm.checkpoint._libraries import Found, find
from libgpm.checkpoint._mover import Link, listed
from libgpm.checkpoint._source import Source
from libgpm.device import Device
from libgpm.errors import Code, GpmError


class _Target(NamedTuple):
    found: Found
    saved: int
    """The index of the saved array."""
    path: Path


class _Backup(NamedTuple):
    copies: list[tuple[Found, int]]
    """Each live array, and the address of its copy."""
    streams: list[int]
    memory: list[Any]


class Filling:
    def __init__(self, link: Link, source: Source, live: Sequence[Any], streams: Streams) -> None:
        self._link, self._source, self.streams = link, source, streams
        self._device = Device(link._abi.path)
        self._sharded = [array for array in live if _sharded.is_sharded(array)]
        self._usual = "torch" if any(map(is_torch, live)) else "numpy"
        self._in_place: dict[tuple[int, int], _Target] = {}
        self._new: list[_Target] = []
        self._made: dict[object, Any] = {}
        self._backup: _Backup | None = None

    def kind(self, index: int) -> Kind:
        return self._source.described.kinds[index]

    def _offset(self, index: int) -> int:
        return self._source.described.offsets[index]

    def find(self, array: Any) -> Found:
        found = checked(find(array), self._link._abi.emulated)
        self.streams.note(found)
        return found

    def rival(self, found: Found, index: int) -> Path | None:
        """Another name for the live array's memory, under which other bytes were saved."""
        other = self._in_place.get((found.address, found.kind.size))
        if not other or not found.kind.size:
            return None
        alike = self.kind(other.saved).order == self.kind(index).order
        if self._offset(other.saved) == self._offset(index):
            return None
        same = alike and np.array_equal(self._source.raw(other.saved), self._source.raw(index))
        return None if same else other.path

    def in_place(self, found: Found, index: int, path: Path) -> None:
        self._in_place.setdefault((found.address, found.kind.size), _Target(found, index, path))

    def build(self, saved: Any, path: Path, like: Any = None) -> Any:
        """A saved tree with new arrays. `like` is the JAX array that it replaces."""
        try:
            return _tree.build(saved, lambda index: self._create(index, path, like))
        except Unusable as why:
            raise GpmError(Code.MISMATCH, f"Cannot restore {name_of(path)}: {why}.") from None

    def _create(self, index: int, path: Path, like: Any) -> Any:
        kind = self.kind(index)
        library = "jax" if like is not None else _creating.library_for(kind, self._usual)
        place = like.sharding if like is not None and like.committed else None
        key = self._offset(index), kind, library, place
        if key in self._made and kind.size:  # they were tied
            return self._made[key]
        if library == "jax":
            fits = like is not None and like.shape == kind.shape[: like.ndim]
            array = _creating.jax_array(kind, self._source.raw(index), place if fits else None)
        else:
            array = _creating.empty(kind, library, self._where(kind, library), self._device)
            self._new.append(_Target(self.find(array), index, path))
            if kind.shard and (model := _sharded.model_for(kind.shard, self._sharded)):
                array = _sharded.from_part(array, kind.shard.whole, *model)
        self._made[key] = array
        return array

    def _where(self, kind: Kind, library: str) -> Any:
        if not kind.on_gpu or (self._link._abi.emulated and library != "libgpm"):
            return "cpu"
        if library != "torch":
            return "gpu"
        if self.streams.torch_device is not None:
            return self.streams.torch_device
        return "cuda" if _creating.imported("torch").cuda.is_available() else "cpu"

    def tensors_in_place(self) -> list[Any]:
        owners = (target.found.owner for target in self._in_place.values())
        return [owner for owner in owners if is_torch(owner)]

    def finish_planning(self) -> None:
        rows, self._reordered = [], []
        for found, index, _ in (*self._in_place.values(), *self._new):
            if found.kind.order != self.kind(index).order:
                self._reordered.append((found, index))
            elif found.kind.size:
                place = found.address, self._offset(index), found.kind.size, not found.kind.on_gpu
                rows.append(place)
        self._rows = np.array(sorted(rows, key=itemgetter(1)), np.uint64).reshape(-1, 4)

    def fill(self, chosen_stream: Any) -> None:
        """Waits."""
        self._source.fill(self._rows, streams := self._handles(chosen_stream))
        for found, index in self._reordered:
            raw = np.empty(found.kind.size, np.uint8)
            found.kind.elements(raw)[...] = self.kind(index).elements(self._source.raw(index))
            self._copy([(found, raw.ctypes.data)], streams, outwards=False)

    def _handles(self, chosen: Any) -> list[int]:
        """New tensors come from memory that PyTorch's current stream may still be using."""
        return list(dict.fromkeys([*self.streams.handles(chosen), *self.streams.of_torch()]))

    def back_up(self, chosen_stream: Any) -> None:
        """Copies the live arrays that are about to be filled: on the GPU, if it has room."""
        arrays = [target.found for target in self._in_place.values()]
        holders, copies = [], []
        for on_gpu in (True, False):
            some = [found for found in arrays if found.kind.on_gpu == on_gpu]
            if not (size := sum(found.kind.size for found in some)):
                continue
            block = self._link.allocate(size) if on_gpu else None
            holders.append(block or np.empty(size, np.uint8))
            address = block.address if block else holders[-1].ctypes.data  # type: ignore[union-attr]
            for found in some:
                copies.append((found, address))
                address += found.kind.size
        self._backup = _Backup(copies, self._handles(chosen_stream), holders)
        self._copy(copies, self._backup.streams, outwards=True)

    def put_back(self) -> None:
        assert self._backup
        self._copy(self._backup.copies, self._backup.streams, outwards=False)

    def release(self) -> None:
        self._backup = None

    def _copy(self, copies: list[tuple[Found, int]], streams: list[int], outwards: bool) -> None:
        """Between live arrays and other memory. Waits."""
        rows = np.array([(f.address, at, f.kind.size, not f.kind.on_gpu) for f, at in copies], "u8")
        rows = rows.reshape(-1, 4)
        self._link._abi.call("await_copies", *listed(rows))
        ordered: NDArray[np.uint64] = rows[:, [1, 0, 2] if outwards else [0, 1, 2]]
        on_host = rows[:, 3] == 1
        if not on_host.all():
            self._link.copy(ordered[~on_host], streams)
        for to, source, size in ordered[on_host].tolist():
            ctypes.memmove(to, source, size)
