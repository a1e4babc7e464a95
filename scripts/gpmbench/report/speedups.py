"""A comparison of modes: each cell's time, and its speedup beside the paper's."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import pandas as pd
from rich.table import Table
from rich.text import Text

from gpmbench.core.results import Cell, Kind, Machine, Timing
from gpmbench.report import captions, charts, paper, printing, tsv
from gpmbench.report.interval import Interval
from gpmbench.report.paper import Comparison
from gpmbench.report.summary import Summary
from gpmbench.report.tsv import COUNT, REAL, TEXT

COLUMNS = {
    "workload": TEXT,
    "mode": TEXT,
    **tsv.interval("seconds"),
    "speedup": REAL,
    "paper_speedup": REAL,
    "bytes_persisted": COUNT,
    **dict.fromkeys(("status", "backend", "durability"), TEXT),
    "speedup_low": REAL,
    "speedup_high": REAL,
    **dict.fromkeys(("label", "kind", "scale", "input", "reason", "implementation"), TEXT),
    "input_summary": TEXT,
}


def in_order(cells: Iterable[Cell], modes: Sequence[str] = ()) -> list[Cell]:
    """By class, then as the paper has them."""
    workloads = paper.subjects("figure9")
    return sorted(
        cells,
        key=lambda cell: (
            get_args(Kind).index(cell.kind),
            _rank(cell.workload, workloads),
            _rank(cell.mode, modes),
        ),
    )


def tabulate(comparison: Comparison, cells: Sequence[Cell]) -> pd.DataFrame:
    published = paper.speedups(comparison)
    published |= {(workload, comparison.baseline): 1 for workload, _ in published}
    baselines = {cell.workload: cell.timing for cell in cells if cell.mode == comparison.baseline}
    rows = [
        cell.model_dump(include=set(COLUMNS))
        | measured(cell.timing, baselines.get(cell.workload))
        | {"paper_speedup": published.get((cell.workload, cell.mode))}
        for cell in in_order(cells, [comparison.baseline, *comparison.modes])
    ]
    return tsv.frame(rows, COLUMNS)


def measured(timing: Timing | None, baseline: Timing | None) -> dict[str, float]:
    if timing is None:
        return {}
    seconds = Interval.of(timing)
    if baseline is None:
        return seconds.columns("seconds")
    speedup = (seconds if timing is baseline else Interval.of(baseline)).over(seconds)
    return seconds.columns("seconds") | speedup.columns("speedup")


def compared_modes(comparison: Comparison, present: Iterable[str]) -> list[str]:
    """The modes other than the baseline, in order."""
    others = set(present) - {comparison.baseline}
    return sorted(others, key=lambda mode: _rank(mode, comparison.modes))


def _rank(name: str, known: Sequence[str]) -> tuple[int, str]:
    """Known names in their order, then the rest by name."""
    return known.index(name) if name in known else len(known), name


def chart(
    comparison: Comparison,
    machine: Machine,
    table: pd.DataFrame,
    *notes: str,
    other_marks: Mapping[str, str] = {},
) -> "charts.Frame":
    modes = compared_modes(comparison, table["mode"]) or [comparison.baseline]
    rows = charts.points(table, "label", table["mode"], "speedup", "paper_speedup")
    remarks = [*captions.missing_baselines(table, comparison.baseline), *notes]
    frame = charts.frame(machine, table, charts.colours(modes), charts.RATIOS, remarks)
    drawn = charts.by_kind(rows[rows["mode"].isin(modes)])
    frame.bars(drawn, f"Speedup over {comparison.baseline}", other_marks=other_marks)
    return frame


def summary(comparison: Comparison, machine: Machine, rows: pd.DataFrame, *notes: str) -> Summary:
    return Summary.of(
        f"{comparison.title}: speedup over {comparison.baseline}",
        machine,
        rows,
        rows["label"] + " " + rows["mode"],
        [_printed(comparison, rows)],
        [*captions.missing_baselines(rows, comparison.baseline), *notes],
    )


def _printed(comparison: Comparison, rows: pd.DataFrame) -> Table:
    modes = compared_modes(comparison, rows["mode"])
    times = [f"{comparison.baseline} time"] if len(modes) < 4 else []  # to fit 80 columns
    in_paper = set(rows.dropna(subset="paper_speedup")["mode"])
    headings = (heading for mode in modes for heading in [mode, "paper"][: 1 + (mode in in_paper)])
    table = printing.new_table("Workload", *times, *headings)
    for kind, of_kind in rows.groupby("kind", sort=False):
        table.add_row(Text(kind.capitalize(), style="italic"))
        for _, of_workload in of_kind.groupby("workload", sort=False):
            cells = {row.mode: row for row in of_workload.itertuples()}
            line = [Text(f" {of_workload['label'].iloc[0]}")]
            line += [_outcome(cells.get(comparison.baseline), as_time=True) for _ in times]
            for mode in modes:
                line.append(_outcome(cells.get(mode)))
                if mode in in_paper:
                    value = cells[mode].paper_speedup if mode in cells else math.nan
                    line.append(printing.published(value, "x"))
            table.add_row(*line)
    return table


def _outcome(row: Any, as_time: bool = False) -> Text:
    """The speedup if there is one, else the time, else why there is neither."""
    if row is None:
        return Text("-")
    if getattr(row, "same_as", ""):
        return Text(f"= {row.same_as}")
    if row.status == "unavailable":
        return Text("n/a", style="yellow")
    if row.status == "ok" and (as_time or math.isnan(row.speedup)):
        return Text(printing.duration(row.seconds))
    return printing.measured(row, row.speedup, "x")
