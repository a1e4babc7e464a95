"""A call's arrays, from any library, and new arrays for its results."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from libgpm._arrays import Unusable, is_jax, is_torch
from libgpm.checkpoint import _creating
from libgpm.checkpoint._kinds import Kind
from libgpm.checkpoint._layout import Streams
from libgpm.checkpoint._libraries import Found, find, is_array
from libgpm.device import Device

_KEY_TYPES = ("int64", "uint64")


def type_name(dtype: Any) -> str:
    """Of a type of NumPy, PyTorch or JAX, or a name."""
    name = str(dtype).removeprefix("torch.")
    try:
        return name if name == "bfloat16" or name != str(dtype) else np.dtype(dtype).name
    except TypeError:
        return name


def _is_cupy(array: Any) -> bool:
    return "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray)


def _in_c_order(array: Any) -> Any:
    if is_torch(array):
        return array.resolve_neg().contiguous()
    is_copyable = isinstance(array, np.ndarray) or _is_cupy(array)
    return array.copy(order="C") if is_copyable and not array.flags.c_contiguous else array


def _as_numpy(values: Any) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except (TypeError, ValueError) as error:
        raise Unusable(f"they are not an array ({error})") from error


def _as_keys(keys: Any) -> Any:
    """With 64 bits each, if they are integers."""
    if not is_array(keys):
        listed = _as_numpy(keys)
        if listed.dtype.kind not in "fO":
            return _as_keys(listed)
        # NumPy has no type for both negative integers and those from 2^63 on, and none for [].
        exact = np.array(keys, object)
        if not all(isinstance(k, int | np.integer) and -(2**63) <= k < 2**64 for k in exact.flat):
            raise Unusable("they must be integers of 64 bits at most")
        return np.array([int(key) % 2**64 for key in exact.flat], np.uint64).reshape(exact.shape)
    dtype = getattr(keys, "dtype", None)
    if dtype is None or str(dtype).removeprefix("torch.") in _KEY_TYPES:
        return keys
    if not type_name(dtype).startswith(("int", "uint")):
        return keys
    if is_torch(keys):
        return keys.long()
    if is_jax(keys):  # which may have no 64-bit types
        return np.asarray(keys).astype(np.int64)
    return keys.astype(np.int64) if hasattr(keys, "astype") else keys


def _as_values(values: Any, dtype: str) -> Any:
    """Lists and NumPy's arrays are converted, if that at most rounds one float to another."""
    if is_array(values) and not isinstance(values, np.ndarray):
        return values
    given = values if isinstance(values, np.ndarray) else _as_numpy(values)
    wanted = _creating.numpy_type(dtype)
    if wanted is None or given.dtype == wanted or given.dtype.kind not in "biuf":
        return given
    with np.errstate(all="ignore"):
        converted = given.astype(wanted)
    if given.dtype.kind == "f" and "float" in dtype:
        is_kept = np.array_equal(np.isfinite(converted), np.isfinite(given))
    elif given.dtype.kind == "f" and given is not values and given.size:
        return _exact_integers(values, wanted)
    else:
        with np.errstate(all="ignore"):
            is_kept = np.array_equal(converted.astype(given.dtype), given)
        is_kept &= np.array_equal(converted < 0, given < 0)
    if not is_kept:
        raise Unusable(f"some of them do not fit the table's {dtype}")
    return converted


def _exact_integers(values: Any, wanted: np.dtype[Any]) -> NDArray[Any]:
    """Of a list that NumPy would make floats of, as it does of [1, 2**63]."""
    exact = np.array(values, object)
    try:
        if (converted := exact.astype(wanted)).tolist() == exact.tolist():
            return converted
    except (OverflowError, ValueError):
        pass
    raise Unusable(f"some of them do not fit the table's {wanted}")


class Operands:
    """It keeps them alive, and knows the streams that they are made on."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.streams = Streams()
        self.found: list[Found] = []

    def note(self, array: Any) -> Found:
        found = find(_in_c_order(array))
        if found.kind.on_gpu and self._device.emulated and found.kind.library != "libgpm":
            raise Unusable("they are on a GPU, and the table is in the emulator")
        if found.kind.order != tuple(range(len(found.kind.shape))) or found.kind.shard:
            raise Unusable("they are not one array in C's order")
        self.streams.note(found)
        self.found.append(found)
        return found

    def keys(self, keys: Any) -> Found:
        found = self.note(_as_keys(keys))
        if found.kind.dtype not in _KEY_TYPES:
            raise Unusable(f"they are {found.kind.dtype}, and must be int64 or uint64")
        return found

    def values(self, values: Any, dtype: str, shape: tuple[int, ...]) -> Found:
        return self._of_kind(_as_values(values, dtype), dtype, shape)

    def output(self, array: Any, dtype: str, shape: tuple[int, ...]) -> Found:
        if not is_array(array) or _in_c_order(array) is not array or not find(array).writable:
            raise Unusable("they must be writable arrays in C's order")
        return self._of_kind(array, dtype, shape)

    def _of_kind(self, array: Any, dtype: str, shape: tuple[int, ...]) -> Found:
        found = self.note(array)
        if found.kind.dtype != dtype:
            raise Unusable(f"they are {found.kind.dtype}, and must be {dtype}")
        if found.kind.shape != shape and (found.kind.size or math.prod(shape)):
            raise Unusable(f"they have the shape {found.kind.shape}, and these keys need {shape}")
        return found

    def result(self, like: Any, dtype: str, element_size: int, shape: tuple[int, ...]) -> Found:
        """An empty array of the library and the device of `like`. See `delivered` for JAX."""
        size, order = element_size * math.prod(shape), tuple(range(len(shape)))
        library, where = "numpy", "cpu"
        if is_torch(like):
            library, where = "torch", like.device
        elif is_array(like) and not is_jax(like) and not isinstance(like, np.ndarray):
            kind = find(_in_c_order(like)).kind
            if kind.on_gpu:
                library, where = kind.library or "libgpm", "gpu"
        if library == "numpy" and not is_jax(like) and _creating.numpy_type(dtype) is None:
            library = "torch"
        kind = Kind(library, dtype, shape, order, size, where != "cpu")
        return self.note(_creating.empty(kind, library, where, self._device))


def delivered(result: Found, like: Any) -> Any:
    """JAX's arrays cannot be written to, so its results pass through the host."""
    if not is_jax(like):
        return result.owner
    raw = result.owner.reshape(-1).view(np.uint8)
    return _creating.jax_array(result.kind, raw, next(iter(like.devices())))
