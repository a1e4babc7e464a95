"""Finding thousands of PyTorch's plain tensors at once, with no Python code run for each."""

import ctypes
import sys
from operator import attrgetter
from typing import Any

import numpy as np

from libgpm._abi import Abi
from libgpm._arrays import Unusable, in_capsule
from libgpm.checkpoint._kinds import Kind
from libgpm.checkpoint._libraries import torch_kind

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
        kinds = list(map(dict(zip(models, kinds, strict=True)).__getitem__, firsts))
        return (kinds, addresses) if _lie_in_storage(tensors, kinds, addresses) else None
    except (BufferError, RuntimeError, ValueError, Unusable):
        return None


def _lie_in_storage(tensors: list[Any], kinds: list[Kind], addresses: list[int]) -> bool:
    """A storage can be shrunk or freed under its tensors, as FSDP does."""
    torch = sys.modules["torch"]
    storages = list(map(torch.Tensor.untyped_storage, tensors))
    starts, rooms, sizes = (
        np.fromiter(map(fact, holders), np.int64, len(tensors))
        for fact, holders in (
            (torch.UntypedStorage.data_ptr, storages),
            (torch.UntypedStorage.nbytes, storages),
            (attrgetter("size"), kinds),
        )
    )
    return bool(np.all((sizes == 0) | (starts != 0) & (addresses + sizes <= starts + rooms)))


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
