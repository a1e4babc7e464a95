"""Cholesky's four kinds of task, as calls of SciPy's BLAS and LAPACK or of cuBLAS and cuSOLVER.

Tiles are stored by columns. The emulator's memory is the host's, so there SciPy's do both parts.
"""

import ctypes
from ctypes import byref, c_char_p, c_int, c_void_p, py_object
from functools import cache, lru_cache
from typing import Any

import numpy as np
from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib
from scipy.linalg import cython_blas, cython_lapack

from gpmbench.core.errors import Unavailable, UserError
from gpmbench.studies.scheduling.graph import Task
from gpmbench.studies.scheduling.runtime import Call
from libgpm import Device

OPTIONS = {"L": 0, "N": 0, "T": 1, "R": 1}
"""cuBLAS's numbers for a lower triangle, no transpose or unit diagonal, transpose, right side."""


def _arguments(kind: str, side: int, tiles: list[int]) -> list[Any]:
    """As both libraries order them. The tile that changes is the last."""
    a, b, c = (c_void_p(tiles[place]) for place in (0, 1, -1))
    return {
        "potrf": ["L", side, c, side],
        "trsm": ["R", "L", "T", "N", side, side, 1.0, a, side, c, side],
        "syrk": ["L", "N", side, side, -1.0, a, side, 1.0, c, side],
        "gemm": ["N", "T", side, side, side, -1.0, a, side, b, side, 1.0, c, side],
    }[kind]


@lru_cache(None, typed=True)
def _constant(value: str | float) -> Any:
    return np.array(value.encode() if isinstance(value, str) else value)


def _by_reference(argument: Any) -> int:
    """The low half of a 64-bit integer serves a library that reads only 32 bits."""
    if isinstance(argument, c_void_p):
        return argument.value or 0
    return int(_constant(argument).ctypes.data)


def _from_scipy(name: str) -> c_void_p:
    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    get_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    get = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)
    return c_void_p(get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, get_name(capsule)))


class Blas:
    """The `Kernels` of tiles of one side. The residual shows a failure, so none is asked for."""

    def __init__(self, side: int) -> None:
        self.side, self._ignored = side, np.zeros(1, np.int64)
        self._functions = {k: _from_scipy(f"d{k}") for k in ("potrf", "trsm", "syrk", "gemm")}

    def __call__(self, task: Task, tiles: list[int], stream: int) -> Call:
        arguments = map(_by_reference, _arguments(task.kind, self.side, tiles))
        return Call(self._functions[task.kind], (*arguments, self._ignored.ctypes.data), False)


def load(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(load_nvidia_dynamic_lib(name).abs_path)
    except DynamicLibNotFoundError:
        advice = "For CUDA 13, `.venv/bin/pip install nvidia-cusolver` brings both."
        raise Unavailable(f"It needs cuBLAS and cuSOLVER, and lacks {name}. {advice}") from None


def _succeed(function: Any, *arguments: Any) -> None:
    if status := function(*arguments):
        raise UserError(f"{function.__name__} failed with status {status}.")


@cache
def _handles(stream: int) -> tuple[c_void_p, c_void_p]:
    blas, solver = c_void_p(), c_void_p()
    _succeed(load("cublas").cublasCreate_v2, byref(blas))
    _succeed(load("cublas").cublasSetStream_v2, blas, c_void_p(stream))
    _succeed(load("cusolver").cusolverDnCreate, byref(solver))
    _succeed(load("cusolver").cusolverDnSetStream, solver, c_void_p(stream))
    return blas, solver


class CudaBlas(Blas):
    def __init__(self, side: int, device: Device, stream: int) -> None:
        super().__init__(side)
        self._cublas, self._cusolver = load("cublas"), load("cusolver")
        self._blas, self._solver = _handles(stream)
        self._status, room = device.empty(1, np.int32), c_int()
        tile = device.empty((side, side), np.float64)
        question = (self._solver, OPTIONS["L"], side, c_void_p(tile.address), side, byref(room))
        _succeed(self._cusolver.cusolverDnDpotrf_bufferSize, *question)
        self._room = device.empty(room.value, np.float64)

    def __call__(self, task: Task, tiles: list[int], stream: int) -> Call:
        if not stream:
            return super().__call__(task, tiles, stream)
        arguments = [
            OPTIONS[a] if isinstance(a, str) else a if isinstance(a, int) else _by_reference(a)
            for a in _arguments(task.kind, self.side, tiles)
        ]
        if task.kind != "potrf":
            function = self._cublas[f"cublasD{task.kind}_v2"]
            return Call(function, (_by_reference(self._blas), *arguments))
        arguments += [self._room.address, self._room.size, self._status.address]
        return Call(self._cusolver.cusolverDnDpotrf, (_by_reference(self._solver), *arguments))
