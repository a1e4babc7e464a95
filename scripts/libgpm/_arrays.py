"""Where other libraries' arrays are, by NumPy's and CUDA's array interfaces and by DLPack."""

import ctypes
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from libgpm.device import DeviceArray


class Unusable(Exception):
    """Why an array cannot be saved."""


class Array(NamedTuple):
    address: int
    size: int
    dtype: str
    shape: tuple[int, ...]
    order: tuple[int, ...]
    """The axes as they lie in memory, outermost first."""
    on_gpu: bool
    writable: bool = True
    stream: int | None = 0
    """The one that its producer works on, or None if that must be asked each time."""


def order_of(shape: Sequence[int], strides: Sequence[int] | None, unit: int) -> tuple[int, ...]:
    """Any layout without gaps or overlaps will do, such as a transpose or channels-last."""
    order = list(range(len(shape)))
    if strides is None or 0 in shape:
        return tuple(order)
    long = [axis for axis in order if shape[axis] != 1]
    for place, axis in zip(long, sorted(long, key=lambda axis: -strides[axis]), strict=True):
        order[place] = axis
    for axis in reversed(order):
        if shape[axis] != 1 and strides[axis] != unit:
            raise Unusable("its elements are not contiguous. Save the array that it is a view of")
        unit *= shape[axis]
    return tuple(order)


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    if dtype.hasobject:
        raise Unusable("it holds Python objects, which only pickle could save")
    return str(dtype)


def _by_interface(array: Any, interface: dict[str, Any], on_gpu: bool) -> Array:
    if interface.get("mask") is not None or isinstance(array, np.ma.MaskedArray):
        raise Unusable("it has a mask. Save its data and its mask as two arrays")
    # The interfaces have no spelling for bfloat16 and its like, but an array's own type may.
    own = getattr(array, "dtype", None)
    dtype = own if isinstance(own, np.dtype) else np.dtype(interface["typestr"])
    shape, (address, read_only) = tuple(map(int, interface["shape"])), interface["data"]
    order = order_of(shape, interface.get("strides"), dtype.itemsize)
    size, stream = math.prod(shape) * dtype.itemsize, interface.get("stream") or 0
    return Array(
        int(address or 0), size, _name_of(dtype), shape, order, on_gpu, not read_only, stream
    )


class _DlTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_ON_GPU = {1: False, 2: True, 3: False, 13: True}
"""By DLDeviceType: the CPU, CUDA, pinned and managed memory."""
_FLOAT8 = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
_TYPE_NAMES = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 5: "complex{}", 6: "bool"} | {
    code: f"float8_{name}" for code, name in enumerate(_FLOAT8, 7)
}
in_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_LEGACY_STREAM = 1


def by_dlpack(array: Any) -> Array:
    """The producer makes the default stream wait for its own."""
    try:
        if (on_gpu := _ON_GPU.get(array.__dlpack_device__()[0])) is None:
            raise Unusable("it is neither in the host's memory nor on an NVIDIA GPU")
        capsule = array.__dlpack__(stream=_LEGACY_STREAM) if on_gpu else array.__dlpack__()
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Unusable(f"it does not give its memory ({error})") from error
    tensor = _DlTensor.from_address(in_capsule(capsule, b"dltensor"))
    if tensor.code not in _TYPE_NAMES or tensor.lanes != 1 or tensor.bits % 8:
        raise Unusable("its element type is unknown here. Save a view of it as uint8")
    shape = tuple(tensor.shape[: tensor.ndim])
    order = order_of(shape, tensor.strides[: tensor.ndim] if tensor.strides else None, 1)
    dtype, size = _TYPE_NAMES[tensor.code].format(tensor.bits), math.prod(shape) * tensor.bits // 8
    if size and not tensor.data:
        raise Unusable("it has no memory of its own. Of a sharded tensor, save the local part")
    return Array(tensor.data + tensor.byte_offset, size, dtype, shape, order, on_gpu, stream=None)


def is_jax(node: Any) -> bool:
    return "jax" in sys.modules and isinstance(node, sys.modules["jax"].Array)


def is_torch(node: Any) -> bool:
    return "torch" in sys.modules and isinstance(node, sys.modules["torch"].Tensor)


def refuse_lazy(tensor: Any) -> None:
    """The memory of such a tensor does not hold its values."""
    if sys.modules["torch"].nn.parameter.is_lazy(tensor):
        raise Unusable("it is a lazy module's, and has no shape yet. Run the module once first")
    if tensor.is_conj():
        raise Unusable("it is a lazily conjugated view. Save what resolve_conj() gives")
    if tensor.is_neg():
        raise Unusable("it is a lazily negated view. Save what resolve_neg() gives")


def address_of(tensor: Any, size: int) -> int:
    """Of a tensor of `size` bytes. Its storage may be a wrapper's, or have been shrunk."""
    try:
        storage, address = tensor.untyped_storage(), tensor.data_ptr()
        start = storage.data_ptr()
    except (RuntimeError, ValueError) as error:
        raise Unusable(f"it has no plain memory of its own ({error})") from error
    if size and not (start and address + size <= start + storage.nbytes()):
        raise Unusable("it has no memory of its own. Use the tensors that it wraps")
    return int(address)


def of_torch(tensor: Any) -> Array:
    refuse_lazy(tensor)
    # It exports only from the current GPU, and nothing that needs a gradient.
    with sys.modules["torch"].cuda.device(tensor.device) if tensor.is_cuda else nullcontext():
        found = by_dlpack(tensor.detach())
    return found._replace(address=address_of(tensor, found.size)) if found.size else found


def of_own(array: DeviceArray) -> Array:
    order = tuple(range(len(array.shape)))
    return Array(array.address, array.nbytes, _name_of(array.dtype), array.shape, order, True)


def reader_of(value: object) -> Callable[[Any], Array] | None:
    """None if it is not an array."""
    if is_torch(value):
        return of_torch  # whose CUDA array interface has no bfloat16, and no stream
    if is_jax(value):
        return lambda array: by_dlpack(array.block_until_ready())  # its interface names no stream
    if isinstance(value, np.ndarray):
        return lambda array: _by_interface(array, array.__array_interface__, on_gpu=False)
    if isinstance(value, DeviceArray):
        return of_own
    if hasattr(value, "__cuda_array_interface__"):
        return lambda array: _by_interface(array, array.__cuda_array_interface__, on_gpu=True)
    return by_dlpack if hasattr(value, "__dlpack__") else None


def handle_of(stream: Any) -> int:
    """Of a stream of PyTorch, CuPy, PyCUDA, Numba, cuda.core or this package, or a number."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    for name in ("cuda_stream", "ptr", "handle", "_handle"):
        stream = getattr(stream, name, stream)
    return int(getattr(stream, "value", stream) or 0)
