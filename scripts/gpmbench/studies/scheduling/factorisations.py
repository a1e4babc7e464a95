"""The graphs of three tiled factorisations. The tile in row i and column j is called `i,j`."""

from collections.abc import Callable, Iterator
from itertools import product

from gpmbench.studies.scheduling.graph import Graph

Accesses = Iterator[tuple[str, list[str], list[str]]]
"""Each task's kind, the tiles that it reads, and those that it changes."""

WORK = {"potrf": 1 / 3, "trsm": 1, "syrk": 1, "gemm": 2}
WORK |= {"getrf": 2 / 3, "geqrt": 4 / 3, "tsqrt": 2, "ormqr": 2, "tsmqr": 4}
"""A kind's floating-point operations, over the cube of a tile's side."""
LIKE = {"getrf": "potrf", "geqrt": "potrf", "tsqrt": "potrf", "ormqr": "gemm", "tsmqr": "gemm"}
"""Only Cholesky's kinds are run. Each other is taken to reach the rate of one of them."""


def _cholesky(k: int, later: range) -> Accesses:
    yield "potrf", [], [f"{k},{k}"]
    for i in later:
        yield "trsm", [f"{k},{k}"], [f"{i},{k}"]
    for i in later:
        yield "syrk", [f"{i},{k}"], [f"{i},{i}"]
        for j in range(k + 1, i):
            yield "gemm", [f"{i},{k}", f"{j},{k}"], [f"{i},{j}"]


def _lu(k: int, later: range) -> Accesses:
    yield "getrf", [], [f"{k},{k}"]
    for i in later:
        yield "trsm", [f"{k},{k}"], [f"{i},{k}"]
        yield "trsm", [f"{k},{k}"], [f"{k},{i}"]
    for i, j in product(later, later):
        yield "gemm", [f"{i},{k}", f"{k},{j}"], [f"{i},{j}"]


def _qr(k: int, later: range) -> Accesses:
    """A diagonal tile's reflectors are a tile of their own, or their readers would hold up R."""
    yield "geqrt", [], [f"{k},{k}", f"v{k}"]
    for j in later:
        yield "ormqr", [f"v{k}"], [f"{k},{j}"]
    for i in later:
        yield "tsqrt", [], [f"{k},{k}", f"{i},{k}"]
        for j in later:
            yield "tsmqr", [f"{i},{k}"], [f"{k},{j}", f"{i},{j}"]


FACTORISATIONS: dict[str, Callable[[int, range], Accesses]] = {
    "cholesky": _cholesky,
    "lu": _lu,
    "qr": _qr,
}


def factorisation(name: str, tiles: int, side: int, *, every_task: bool = False) -> Graph:
    """Of a matrix of `tiles` by `tiles` tiles. It keeps finished tiles, or every task's output."""
    graph = Graph()
    for k in range(tiles):
        for kind, reads, writes in FACTORISATIONS[name](k, range(k + 1, tiles)):
            for tile in writes:
                if tile not in graph.newest:
                    graph.declare(tile, 8 * side**2)
            graph.update(kind, side, reads, writes)
    graph.kept = frozenset(graph.producers() if every_task else graph.newest.values())
    return graph


def operations(graph: Graph) -> float:
    return sum(WORK[task.kind] * task.size**3 for task in graph.tasks)
