"""Finding thousands of PyTorch's plain tensors at once, with no Python code run for each."""

import ctypes
import sys
from operator import attrgetter
from typing import Any

import numpy as np

from libgpm._abi import Abi
from libgpm._arrays import Unusable, in_capsule
from libgpm.checkpoint._kinds import Kind
from libgpm.checkpoint._libraries import find, torch_kind

_LOW = 1 << 32
_HOLDING_THE_GIL = ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_uint64] * 6)


def find_plain_tensors(tensors: list[Any], abi: Abi) -> tuple[list[Kind], list[int]] | None:
    """Their kinds and addresses. None if one of them needs a closer look."""
    tensor = sys.modules["torch"].Tensor
    try:
        addresses, firsts = _compare(tensors, abi)
        models = {index: tensors[index] for index in dict.fromkeys(firsts)}
        facts = attrgetter("dtype"), tensor.size, tensor.stride, attrgetter("device")
        kinds = list(map(torch_kind, *(map(fact, models.values()) for fact in facts)))
        is_complex = any(kind.dtype.startswith("complex") for kind in set(kinds))
        if any(map(tensor.is_neg, tensors)) or (is_complex and any(map(tensor.is_conj, tensors))):
            return None
        # A tensor whose storage has been freed has its offset for an address.
        if min(addresses, default=_LOW) < _LOW:
            for low in (it for it, at in zip(tensors, addresses, strict=True) if at < _LOW):
                find(low)
    except (BufferError, RuntimeError, ValueError, Unusable):
        return None
    return list(map(dict(zip(models, kinds, strict=True)).__getitem__, firsts)), addresses


def _compare(tensors: list[Any], abi: Abi) -> tuple[list[int], list[int]]:
    """Each one's address, and the index of one with the same type, shape, strides and device."""
    tensor, count = sys.modules["torch"].Tensor, len(tensors)
    if table := getattr(tensor, "__dlpack_c_exchange_api__", None):  # an older PyTorch has none
        objects, found = np.fromiter(tensors, object, count), np.zeros(2 * count + 1, np.uint64)
        compare = ctypes.cast(abi.function("tensors_compare"), _HOLDING_THE_GIL)
        results = (found.ctypes.data + 8 * count * part for part in range(3))
        compare(in_capsule(table, b"dlpack_exchange_api"), objects.ctypes.data, count, *results)
        if found[-1]:
            return found[:count].tolist(), found[count:-1].tolist()
    return list(map(tensor.data_ptr, tensors)), list(range(count))
