"""The table of a comparison: each cell's time, and its speedup beside the paper's."""

from collections.abc import Iterable, Sequence
from typing import get_args

import pandas as pd

from gpmbench.reports import paper, tsv
from gpmbench.reports.paper import Comparison
from gpmbench.reports.tsv import COUNT, REAL, TEXT
from gpmbench.results import Cell, Kind, Timing

COLUMNS = {
    "workload": TEXT,
    "mode": TEXT,
    "seconds": REAL,
    "seconds_low": REAL,
    "seconds_high": REAL,
    "speedup": REAL,
    "paper_speedup": REAL,
    "bytes_persisted": COUNT,
    "status": TEXT,
    "backend": TEXT,
    "durability": TEXT,
    "speedup_low": REAL,
    "speedup_high": REAL,
    "label": TEXT,
    "kind": TEXT,
    "scale": TEXT,
    "input": TEXT,
    "reason": TEXT,
}


def tabulate(comparison: Comparison, cells: Sequence[Cell]) -> pd.DataFrame:
    published = paper.values(comparison.item)
    workloads = list(dict.fromkeys(workload for workload, _ in published))
    published |= {(workload, comparison.baseline): 1 for workload in workloads}
    baselines = {cell.workload: cell.timing for cell in cells if cell.mode == comparison.baseline}

    def position(cell: Cell) -> tuple[object, ...]:
        return (
            get_args(Kind).index(cell.kind),
            _rank(cell.workload, workloads),
            _rank(cell.mode, [comparison.baseline, *comparison.modes]),
        )

    rows = [
        cell.model_dump(include=set(COLUMNS))
        | _measured(cell.timing, baselines.get(cell.workload))
        | {"paper_speedup": published.get((cell.workload, cell.mode))}
        for cell in sorted(cells, key=position)
    ]
    return tsv.frame(rows, COLUMNS)


def compared_modes(comparison: Comparison, present: Iterable[str]) -> list[str]:
    """The modes other than the baseline, in order."""
    others = set(present) - {comparison.baseline}
    return sorted(others, key=lambda mode: _rank(mode, comparison.modes))


def _rank(name: str, known: Sequence[str]) -> tuple[int, str]:
    """Known names in their order, then the rest by name."""
    return known.index(name) if name in known else len(known), name


def _measured(timing: Timing | None, baseline: Timing | None) -> dict[str, float]:
    if timing is None:
        return {}
    row = {"seconds": timing.median, "seconds_low": timing.low, "seconds_high": timing.high}
    if baseline is None:
        return row
    if timing is baseline:
        return row | {"speedup": 1, "speedup_low": 1, "speedup_high": 1}
    # The bounds pair the least favourable ends of both intervals.
    return row | {
        "speedup": baseline.median / timing.median,
        "speedup_low": baseline.low / timing.high,
        "speedup_high": baseline.high / timing.low,
    }
