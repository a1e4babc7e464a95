"""Finding the memory of live arrays, whichever library they belong to."""

import math
import sys
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from libgpm import _arrays
from libgpm._arrays import Unusable, is_jax, is_torch
from libgpm.checkpoint import _sharded
from libgpm.checkpoint._kinds import Kind, kind_of
from libgpm.device import DeviceArray


class Found(NamedTuple):
    kind: Kind
    address: int
    owner: Any
    """What keeps the memory alive."""
    writable: bool = True
    stream: int | None = 0
    """The one that its producer works on, or None if that is not known. Not for PyTorch's."""


def is_array(node: Any) -> bool:
    return not isinstance(node, type) and _arrays.reader_of(node) is not None


def find(array: Any) -> Found:
    """Raises `Unusable`."""
    if is_torch(array):
        return _find_torch(array)
    if is_jax(array):
        return _find_jax(array)
    if isinstance(array, np.ndarray | DeviceArray):
        return _find_by_interface(array, "numpy" if isinstance(array, np.ndarray) else "libgpm")
    return _find_by_interface(array, "cupy" if type(array).__module__.startswith("cupy") else "")


def _find_by_interface(array: Any, library: str, trait: str = "") -> Found:
    reader = _arrays.reader_of(array)
    assert reader is not None
    it = reader(array)
    kind = kind_of(library, it.dtype, it.shape, it.order, it.size, it.on_gpu, trait)
    return Found(kind, it.address, array, it.writable, it.stream)


def _find_jax(array: Any) -> Found:
    """JAX names no stream on which an array is being computed, so this waits for it."""
    jax = sys.modules["jax"]
    if isinstance(array, jax.core.Tracer):
        raise Unusable("it is being traced. Save outside jit")
    if array.is_deleted():
        raise Unusable("it has been donated or deleted. Put the new array into the state")
    if not array.is_fully_addressable:
        raise Unusable("other processes hold parts of it")
    trait = "weak" if getattr(array, "weak_type", False) else ""
    if jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        trait, array = f"key:{jax.random.key_impl(array)}", jax.random.key_data(array)
    array.block_until_ready()
    devices = array.devices()
    if len(devices) == 1 and next(iter(devices)).platform == "gpu" and array.size:
        try:
            it = _arrays.by_dlpack(array)
        except Unusable:
            pass  # an element type or a memory that DLPack lacks goes through the host
        else:
            kind = kind_of("jax", it.dtype, it.shape, it.order, it.size, it.on_gpu, trait)
            return Found(kind, it.address, array, writable=False, stream=None)
    on_host = _find_by_interface(np.asarray(array), "jax", trait)
    return on_host._replace(writable=False)


@lru_cache(maxsize=1 << 16)
def torch_kind(dtype: Any, shape: Any, strides: Any, device: Any) -> Kind:
    name = str(dtype).removeprefix("torch.")
    if device.type not in ("cpu", "cuda"):
        raise Unusable("it is neither in the host's memory nor on an NVIDIA GPU")
    if name.startswith(("qint", "quint")):
        raise Unusable("it is quantised. Save its int_repr(), scale and zero point")
    order, size = _arrays.order_of(shape, strides, 1), math.prod(shape) * dtype.itemsize
    return Kind("torch", name, tuple(shape), order, size, device.type == "cuda")


def _find_torch(tensor: Any) -> Found:
    if _sharded.is_sharded(tensor):
        local = _find_torch(_sharded.local_part(tensor))
        it, shard = local.kind, _sharded.shard_of(tensor)
        kind = kind_of("torch", it.dtype, it.shape, it.order, it.size, it.on_gpu, "", shard)
        return local._replace(kind=kind)
    _arrays.refuse_lazy(tensor)
    try:
        kind = torch_kind(tensor.dtype, tensor.shape, tensor.stride(), tensor.device)
    except (RuntimeError, ValueError) as error:
        raise Unusable(f"it has no plain memory of its own ({error})") from error
    return Found(kind, _arrays.address_of(tensor, kind.size), tensor)


def is_in_read_only_memory(found: Found) -> bool:
    """PyTorch wraps a read-only mapping as if it could be written to."""
    if found.kind.on_gpu or not found.kind.size or not is_torch(found.owner):
        return False
    if found.owner.untyped_storage().resizable():
        return False  # PyTorch allocated it
    end = found.address + found.kind.size
    with Path("/proc/self/maps").open(errors="replace") as mappings:
        for line in mappings:
            span, permissions = line.split(maxsplit=2)[:2]
            low, high = (int(bound, 16) for bound in span.split("-"))
            if low < end and found.address < high and "w" not in permissions:
                return True
    return False
