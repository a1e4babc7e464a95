"""Where a live state's arrays are, and where each goes in the image of a save."""

import sys
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from libgpm import _arrays
from libgpm._abi import Abi
from libgpm._arrays import Unusable, is_torch
from libgpm.checkpoint import _tree
from libgpm.checkpoint._containers import name_of
from libgpm.checkpoint._description import describe_arrays, packed
from libgpm.checkpoint._flatten import Flat
from libgpm.checkpoint._kinds import Kind
from libgpm.checkpoint._libraries import Found, find
from libgpm.checkpoint._tensors import find_plain_tensors
from libgpm.errors import Code, GpmError

Rows = NDArray[np.uint64]
"""`PlacedBuffer`s: the address, the offset in the image, the size, and 1 for the host's memory."""


_WORTH_A_COPY = 256 << 10
"""Smaller arrays lie side by side and cross the link together: in the snapshot even if they are
steady, and in a blocking save by one kernel. `gpm::detail::Saver` has the same number."""


class Streams:
    """Those on which the GPU's arrays are being worked on."""

    def __init__(self) -> None:
        self.torch_device: Any = None
        self.unknown = False
        """Some library works on a stream that it does not name."""
        self._named: set[int] = set()

    def note(self, found: Found) -> None:
        if not found.kind.on_gpu:
            return
        if is_torch(found.owner):
            self.torch_device = found.owner.device
        else:
            self._named.add(found.stream or 0)
            self.unknown |= found.stream is None

    def handles(self, chosen: Any) -> list[int]:
        if chosen is not None:
            return [_arrays.handle_of(chosen)]
        return list(dict.fromkeys([*self.of_torch(), *self._named])) or [0]

    def of_torch(self) -> list[int]:
        if self.torch_device is None:
            return []
        return [sys.modules["torch"].cuda.current_stream(self.torch_device).cuda_stream]


def checked(found: Found, emulated: bool) -> Found:
    if found.kind.on_gpu and emulated and found.kind.library != "libgpm":
        raise Unusable("it is on a GPU, and this LibGPM was built without CUDA. Install it again")
    return found


class Located:
    """The kind and the address of each array of a `Flat`. It keeps their memory alive."""

    def __init__(self, flat: Flat, abi: Abi) -> None:
        self.streams = Streams()
        self._owners = arrays = list(flat.arrays)
        self.kinds: list[Any] = [None] * len(arrays)
        self.addresses = [0] * len(arrays)
        for index in self._locate_plain_tensors(arrays, abi):
            try:
                found = checked(find(arrays[index]), abi.emulated)
            except Unusable as why:
                message = f"Cannot save {_name_in(flat, index)}: {why}."
                raise GpmError(Code.INVALID_ARGUMENT, message) from None
            self.kinds[index], self.addresses[index], arrays[index] = found[:3]
            self.streams.note(found)

    def _locate_plain_tensors(self, arrays: list[Any], abi: Abi) -> list[int] | range:
        """Returns the indexes of the rest."""
        everything = range(len(arrays))
        if not (torch := sys.modules.get("torch")):
            return everything
        plain, rest = {torch.Tensor, torch.nn.Parameter}, []
        tensors = arrays
        if not plain.issuperset(map(type, arrays)):
            rest = [index for index, array in enumerate(arrays) if type(array) not in plain]
            tensors = [array for array in arrays if type(array) in plain]
        if not (found := find_plain_tensors(tensors, abi)):
            return everything
        kinds, addresses = found
        if on_gpu := next((kind for kind in set(kinds) if kind.on_gpu), None):
            if abi.emulated:
                return everything
            self.streams.torch_device = tensors[kinds.index(on_gpu)].device
        if not rest:
            self.kinds, self.addresses = found
            return rest
        places = (index for index, array in enumerate(arrays) if type(array) in plain)
        for index, kind, address in zip(places, kinds, addresses, strict=True):
            self.kinds[index], self.addresses[index] = kind, address
        return rest


def _name_in(flat: Flat, index: int) -> str:
    for path, leaf in _tree.leaves(_tree.Reader().read(flat.state)):
        if leaf == _tree.Leaf(index):
            return name_of(path)
    return "the metadata"


@dataclass(frozen=True, eq=False)
class Layout:
    """The image holds the GPU's steady arrays, which nothing changes during a save in the
    background, then its other large arrays, its small ones, and the host's. Tied arrays are held
    once."""

    kinds: list[Kind]
    addresses: list[int]
    steady: list[int]
    """The addresses of the steady arrays."""
    columns: tuple[NDArray[np.int64], NDArray[np.int64]]
    """Each array's size, and whether it is on the GPU."""
    offsets: NDArray[np.int64]
    rows: Rows
    steady_end: int
    gpu_end: int
    size: int
    text: str


def lay_out(arrays: Located, steady: list[int], last: Layout | None) -> Layout:
    """`last` itself if nothing has changed. Otherwise it lends what has not."""
    kinds, addresses = arrays.kinds, arrays.addresses
    if last and (kinds, addresses, steady) == (last.kinds, last.addresses, last.steady):
        return last

    if last and kinds != last.kinds:
        last = None
    size, on_gpu = last.columns if last else (_column(kinds, "size"), _column(kinds, "on_gpu"))
    address = np.array(addresses, np.int64)
    twin = _first_twins(address, size)
    group = np.select([on_gpu == 0, size < _WORTH_A_COPY, np.isin(address, steady)], [3, 2, 0], 1)
    own = np.flatnonzero((twin == np.arange(len(twin))) & (size > 0))
    own = own[np.argsort(group[own], kind="stable")]
    offsets, end = packed(size[own])
    offset = np.zeros_like(size)
    offset[own] = offsets
    steady_end, gpu_end = np.append(offsets, end)[np.searchsorted(group[own], [1, 3])].tolist()
    rows = np.stack([address[own], offsets, size[own], 1 - on_gpu[own]], axis=1).astype(np.uint64)
    offset = offset[twin]
    if last and gpu_end == last.gpu_end and np.array_equal(offset, last.offsets):
        text = last.text
    else:
        text = f'"gpu_end":{gpu_end},' + describe_arrays(kinds, offset.tolist())
    ends = steady_end, gpu_end, end
    return Layout(kinds, addresses, steady, (size, on_gpu), offset, rows, *ends, text)


def _column(kinds: list[Kind], fact: str) -> NDArray[np.int64]:
    return np.fromiter(map(attrgetter(fact), kinds), np.int64, len(kinds))


def _first_twins(address: NDArray[np.int64], size: NDArray[np.int64]) -> NDArray[np.intp]:
    """For each array, the first that has the same bytes of memory."""
    order = np.lexsort((size, address))
    starts = np.ones(len(order), bool)
    starts[1:] = (np.diff(address[order]) != 0) | (np.diff(size[order]) != 0)
    twin = np.empty_like(order)
    twin[order] = order[starts][np.cumsum(starts) - 1]
    return twin
