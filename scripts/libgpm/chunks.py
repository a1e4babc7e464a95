"""An array's bytes cut into chunks, and their SHA-256 on the GPU."""

import operator
import sys
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from libgpm import _arrays
from libgpm._abi import Handle, Owner
from libgpm.device import Device, DeviceArray
from libgpm.errors import Code, GpmError

DIGEST_BYTES = 32
_WORTH_A_RELAY = 128 << 20
"""Below this many bytes on the host, pinning buffers for them costs more than it saves."""


def _describe(array: Any, device: Device) -> _arrays.Array:
    try:
        if (reader := _arrays.reader_of(array)) is None:
            raise _arrays.Unusable(f"a {type(array).__name__} is not an array")
        found = reader(array)
        if found.on_gpu and device.emulated and reader is not _arrays.of_own:
            raise _arrays.Unusable("it is on a GPU, and this LibGPM was built without CUDA")
    except _arrays.Unusable as why:
        raise GpmError(Code.INVALID_ARGUMENT, f"Cannot use the array: {why}.") from None
    return found


def _whole(number: Any) -> int:
    try:
        return operator.index(number)
    except TypeError:
        message = f"A chunk's size is a whole number of bytes, not {number!r}."
        raise GpmError(Code.INVALID_ARGUMENT, message) from None


class _Source:
    """The bytes in GPU memory: the array itself, or a copy of one that is on the host."""

    def __init__(self, array: Any, device: Device | None) -> None:
        if isinstance(array, bytes | bytearray | memoryview):
            array = np.frombuffer(array, np.uint8)
        self.array = array
        self.device = device or (array._device if isinstance(array, DeviceArray) else Device())
        self._found = found = _describe(array, self.device)
        self._copy = None if found.on_gpu else self.device.empty(found.size, np.uint8)
        self._relay, abi = None, self.device._abi
        if not found.on_gpu and found.size >= _WORTH_A_RELAY:
            self._relay = Owner(abi, abi.get("relay_create"), "relay_destroy")
        self.span = ((self._copy or found).address, found.size)

    def stream(self, chosen: Any) -> int:
        """One on which the bytes are as their producer leaves them."""
        found = _describe(self.array, self.device)
        if found[:2] != self._found[:2]:
            raise GpmError(
                Code.INVALID_ARGUMENT, "The array has moved or been resized. Cut it anew."
            )
        stream = found.stream or 0
        if chosen is not None:
            stream = _arrays.handle_of(chosen)
        elif found.on_gpu and _arrays.reader_of(self.array) is _arrays.of_torch:
            stream = sys.modules["torch"].cuda.current_stream(self.array.device).cuda_stream
        if self._copy and self._relay:
            self.device._abi.call("wait", stream)  # its work may still be writing the array
            copy = self._copy.address, found.address, found.size
            self.device._abi.call("relay_copy", self._relay.address, *copy)
        elif self._copy and found.size:
            self.device._abi.call("copy", self._copy.address, found.address, found.size, stream)
        return stream


class Chunks(Handle):
    """The chunks of any library's array, or of `bytes`, in the order in which it lies in memory.

    Make them with `fixed`, `by_content` or `at`. The array is read again at each call, and one on
    the host is copied to the GPU each time. Calls wait for the array's stream, or for `stream`.
    """

    def __init__(self, source: _Source, call: str, *arguments: int) -> None:
        abi = source.device._abi
        handle = abi.get(f"chunks_{call}", *source.span, *arguments)
        super().__init__(Owner(abi, handle, "chunks_close", needs=source))
        self._source = source
        address, count = abi.query("chunks_bounds", handle, results=2)
        self.bounds: NDArray[np.int64] = (
            self._owner.host_bytes(address, 8 * count).view("i8").copy()
        )
        """Chunk `i` is the bytes from `bounds[i]` up to `bounds[i + 1]`."""
        self._count = count - 1

    @classmethod
    def fixed(cls, array: Any, size: int = 4096, *, device: Device | None = None) -> Self:
        """All of `size` bytes but the last."""
        return cls(_Source(array, device), "fixed", _whole(size))

    @classmethod
    def by_content(
        cls,
        array: Any,
        average: int = 4096,
        *,
        smallest: int | None = None,
        largest: int | None = None,
        device: Device | None = None,
        stream: Any = None,
    ) -> Self:
        """Cut where a rolling hash says, so that an insertion changes only the chunks around it.
        By default they are from a quarter of `average` bytes to four times it."""
        average, source = _whole(average), _Source(array, device)
        smallest = max(average // 4, 1) if smallest is None else _whole(smallest)
        largest = 4 * average if largest is None else _whole(largest)
        return cls(source, "by_content", smallest, average, largest, source.stream(stream))

    @classmethod
    def at(cls, array: Any, bounds: ArrayLike, *, device: Device | None = None) -> Self:
        """Between offsets in bytes, such as the `bounds` of an earlier cut."""
        given = np.asarray(bounds)
        if given.ndim != 1 or given.dtype.kind not in "iu":
            raise GpmError(
                Code.INVALID_ARGUMENT, "The bounds of chunks are a row of whole numbers."
            )
        offsets = np.ascontiguousarray(given, np.uint64)
        return cls(_Source(array, device), "at", offsets.ctypes.data, len(offsets))

    def __len__(self) -> int:
        return self._count

    def sha256(self, out: Any = None, *, stream: Any = None) -> Any:
        """A row of 32 bytes for each chunk: in a new NumPy array, or in `out`, which may be on the
        GPU. `bytes(row)` is what hashlib's `digest()` gives."""
        handle, needed = self._handle, DIGEST_BYTES * len(self)
        if out is None:
            out = np.empty((len(self), DIGEST_BYTES), np.uint8)
        room = _describe(out, self._source.device)
        if room.size != needed or not room.writable or list(room.order) != sorted(room.order):
            message = f"The digests need a writable array of {needed} bytes, in C order."
            raise GpmError(Code.INVALID_ARGUMENT, message)
        self._abi.call("chunks_hash", handle, room.address, self._source.stream(stream))
        return out

    def changed(self, digests: NDArray[np.uint8], *, stream: Any = None) -> NDArray[np.intp]:
        """The numbers of the chunks that no longer have the `digests` which `sha256` gave."""
        before = np.ascontiguousarray(digests)
        if before.shape != (len(self), DIGEST_BYTES) or before.dtype != np.uint8:
            message = f"These chunks have {len(self)} digests, each a row of {DIGEST_BYTES} uint8."
            raise GpmError(Code.INVALID_ARGUMENT, message)
        words_differ = self.sha256(stream=stream).view(np.uint64) != before.view(np.uint64)
        return np.flatnonzero(words_differ.view(np.uint32))  # a row's four flags as one number
