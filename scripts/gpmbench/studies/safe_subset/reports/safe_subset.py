"""Each kernel's time as generated, as written by hand and in a library."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from rich.text import Text

from gpmbench.core.results import Machine
from gpmbench.report import charts, goals, printing, raw, tsv
from gpmbench.report.interval import Interval
from gpmbench.report.summary import Summary
from gpmbench.studies.safe_subset.results import HAND, LIBRARIES, SUBSET, USER_FILE, SafeSubsetCell

COLUMNS = {
    **dict.fromkeys(("kernel", "variant"), tsv.TEXT),
    **tsv.interval("seconds"),
    **tsv.interval("efficiency"),
    **dict.fromkeys(("source_lines", "static_bytes", "loop_bound"), tsv.COUNT),
    "max_error": tsv.REAL,
    **tsv.ORIGIN,
}
TARGETS = {"sgemm": 50, "sum": 90, "black_scholes": 90}
NOTE = (
    "Efficiency is the hand-written kernel's time over this one's. Only durable writes to the "
    "pool: it saves every pass, and so can resume after a crash."
)


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    facts = Machine.read(machine)
    table = tsv.frame(list(_rows(raw.read_as(SafeSubsetCell, cells, facts))), COLUMNS)
    charts.publish(directory / "safe_subset", table, chart(facts, table))


def _rows(cells: Sequence[SafeSubsetCell]) -> Iterator[dict[str, object]]:
    runs = [(cell.input, run) for cell in cells for run in cell.runs]
    hands = {(source, run.kernel): run.timing for source, run in runs if run.variant == HAND}
    for cell in cells:
        origin = cell.model_dump(include=set(tsv.ORIGIN))
        origin["label"] = "your kernels" if cell.mode == USER_FILE else cell.mode
        if cell.status != "ok":
            yield origin | {"variant": "cupy" if cell.mode == LIBRARIES else SUBSET}
        elif not cell.runs:
            raise raw.lacking(cell, "runs")
        for run in cell.runs:
            seconds = Interval.of(run.timing)
            row = origin | run.model_dump() | seconds.columns("seconds")
            if hand := hands.get((cell.input, run.kernel)):
                ratio = (seconds if hand is run.timing else Interval.of(hand)).over(seconds)
                row |= ratio.columns("efficiency")
            yield row


def chart(machine: Machine, table: pd.DataFrame) -> "charts.Frame":
    rows = table[table["kernel"] != ""] if table["kernel"].any() else table
    rows = rows.replace({"variant": dict.fromkeys(("cupy", "cublas"), "CuPy or cuBLAS")})
    rows = rows.assign(**{name: 1e3 * rows[name] for name in tsv.interval("seconds")})
    rows = rows.assign(**{name: 100 * rows[name] for name in tsv.interval("efficiency")})
    compared = rows[rows["efficiency"].notna()]
    colours, meaning = charts.colours(rows["variant"].unique()), "Bars are medians, with intervals."
    frame = charts.frame(machine, table, colours, meaning, [NOTE], strips=2 - compared.empty)
    if not compared.empty:
        points = charts.points(compared, "kernel", compared["variant"], "efficiency")
        frame.bars(points, "Efficiency, %", "log")
    frame.bars(charts.points(rows, "kernel", rows["variant"], "seconds"), "Time, ms", "log")
    return frame


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    good = rows[rows["status"] == "ok"]
    headings = ("Variant", "Time", "Efficiency", "Lines", "Loop bound", "Error")
    shown = printing.new_table("Kernel", *headings)
    for kernel, alike in good.groupby("kernel", sort=False):
        for row in alike.itertuples():
            counts = ("-" if pd.isna(n) else f"{n:,}" for n in (row.source_lines, row.loop_bound))
            speed = (
                printing.duration(row.seconds),
                printing.measured(row, 100 * row.efficiency, "%"),
            )
            shown.add_row(Text(kernel), row.variant, *speed, *counts, f"{row.max_error:.1g}")
    targets = [
        goals.Goal(f"Efficiency of {row.kernel} (%)", 100 * row.efficiency, TARGETS[row.kernel])
        for row in good[(good["variant"] == SUBSET) & good["efficiency"].notna()].itertuples()
        if row.kernel in TARGETS
    ]
    why_not = goals.why_not_judged(machine, rows["scale"][0]) if targets else ""
    tables = [one for one in (shown, goals.table(targets, judged=not why_not)) if one.rows]
    title = "Kernels that can be checked"
    return Summary.of(title, machine, rows, rows["label"], tables, [NOTE, why_not])
