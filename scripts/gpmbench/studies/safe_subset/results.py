"""The study's raw JSON."""

from pydantic import BaseModel

from gpmbench.core.results import Cell, Timing

SUBSET, DURABLE, HAND = "subset", "durable", "hand"
BUILT_IN, LIBRARIES, USER_FILE = "kernels", "libraries", "file"
"""The names of its cells."""


class Run(BaseModel):
    kernel: str
    variant: str
    timing: Timing
    max_error: float
    source_lines: int | None = None
    static_bytes: int | None = None
    loop_bound: int | None = None


class SafeSubsetCell(Cell):
    """`raw/safe_subset/NAME.json`. Its `timing` is the whole job's."""

    runs: list[Run] = []
