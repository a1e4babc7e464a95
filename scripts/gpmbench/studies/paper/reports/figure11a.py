"""Figure 11a: transactions under HCL, over the same under the conventional log."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from rich.text import Text

from gpmbench.core.results import Cell, Machine
from gpmbench.harness.modes import conventional, partitions_of
from gpmbench.report import charts, paper, printing, raw, speedups, tsv
from gpmbench.report.interval import Interval
from gpmbench.report.summary import Summary

COLUMNS = {
    **dict.fromkeys(("workload", "mode", "log"), tsv.TEXT),
    "partitions": tsv.COUNT,
    "headline": tsv.TEXT,
    **tsv.interval("seconds"),
    **tsv.interval("speedup"),
    "paper_speedup": tsv.REAL,
    **tsv.ORIGIN,
}


def counts(cells: Iterable[Cell], log_partitions: int) -> tuple[list[int], int]:
    return with_headline(filter(None, (partitions_of(cell.mode) for cell in cells)), log_partitions)


def with_headline(counts: Iterable[int], log_partitions: int) -> tuple[list[int], int]:
    """Those measured, and the headline. A recording may lack the setting's: then the nearest."""
    measured = sorted(set(counts)) or [log_partitions]
    return measured, min(measured, key=lambda count: abs(math.log(count / log_partitions)))


def write(machine: Path, cells: Sequence[Path], directory: Path, log_partitions: int) -> None:
    facts = Machine.read(machine)
    given = {(c.workload, c.mode): c for c in speedups.in_order(raw.read_cells(cells, facts))}
    measured, headline = counts(given.values(), log_partitions)
    rows = []
    for workload, like in {cell.workload: cell for cell in given.values()}.items():
        modes = ["gpm", *map(conventional, measured)]
        hcl, *others = (given.get((workload, mode)) or raw.not_run(like, mode) for mode in modes)
        rows += [_row(cell, hcl, headline) for cell in (hcl, *others)]
    table = tsv.frame(rows, COLUMNS)
    charts.publish(directory / "figure11a", table, chart(facts, table))


def _row(cell: Cell, hcl: Cell, headline: int) -> dict[str, object]:
    row = cell.model_dump(include=set(COLUMNS)) | speedups.measured(cell.timing, None)
    if cell is hcl:
        return row | {"log": "hcl"}
    row |= {"log": "conventional", "partitions": partitions_of(cell.mode), "headline": "no"}
    if partitions_of(cell.mode) == headline:
        published = paper.values("figure11a").get((cell.workload, "hcl"))
        row |= {"headline": "yes", "paper_speedup": published}
    if cell.timing and hcl.timing:
        row |= Interval.of(cell.timing).over(Interval.of(hcl.timing)).columns("speedup")
    return row


def headline_note(rows: pd.DataFrame) -> str:
    count = rows.loc[rows["headline"] == "yes", "partitions"].iloc[0]
    return f"The paper gives no number of partitions. Its value is set beside {count:,} of them."


def series(rows: pd.DataFrame) -> pd.Series:
    """The name of each row's log."""
    partitions = rows["partitions"].astype(float).map("{:,.0f} partitions".format)
    return partitions.where(rows["log"] != "hcl", "HCL")


def chart(machine: Machine, table: pd.DataFrame) -> "charts.Frame":
    conventional = table[table["log"] == "conventional"]
    rows = charts.points(conventional, "label", series(conventional), "speedup", "paper_speedup")
    colours = charts.colours(rows["series"].unique(), charts.SHADES)
    frame = charts.frame(machine, table, colours, charts.RATIOS, [headline_note(table)])
    frame.bars(rows, "HCL over conventional log")
    return frame


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    shown = printing.new_table("Workload", "Log", "Time", "HCL over it", "paper")
    for row in rows.assign(name=series(rows)).itertuples():
        line = [Text(row.label if row.log == "hcl" else ""), Text(row.name)]
        verified = row.status == "ok"
        line.append(Text(printing.duration(row.seconds) if verified else "-"))
        if row.log != "hcl" or not verified:
            line.append(printing.measured(row, row.speedup, "x"))
            line.append(printing.published(row.paper_speedup, "x"))
        shown.add_row(*line)
    title, names = "Figure 11a: HCL over the conventional log", rows["label"] + " " + rows["mode"]
    return Summary.of(title, machine, rows, names, [shown], [headline_note(rows)])
