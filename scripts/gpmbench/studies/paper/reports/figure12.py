"""Figure 12: the write bandwidth to the pool under GPM, against the link's."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from rich.text import Text

from gpmbench.core.results import Cell, Machine
from gpmbench.report import charts, paper, printing, raw, speedups, tsv
from gpmbench.report.interval import Interval, rate
from gpmbench.report.summary import Summary

COLUMNS = {
    **dict.fromkeys(("workload", "mode"), tsv.TEXT),
    **tsv.interval("gb_per_second"),
    **dict.fromkeys(("paper_gb_per_second", "share_of_link", "seconds"), tsv.REAL),
    "bytes_persisted": tsv.COUNT,
    "kind": tsv.TEXT,
    **tsv.ORIGIN,
    "input_summary": tsv.TEXT,
}
NOTE = "The paper's link is PCIe 3.0 x16. Bytes include logs and commit records."


def bandwidth(cell: Cell) -> Interval | None:
    """In GB/s."""
    return rate(raw.count(cell, "bytes_persisted") / 1e9, cell.timing) if cell.timing else None


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    facts = Machine.read(machine)
    given = {cell.workload: cell for cell in speedups.in_order(raw.read_cells(cells, facts))}
    absent = raw.not_run(next(iter(given.values())), "gpm")
    names = {"workload": "link", "label": "link", "kind": "library"}
    link = bandwidth(given.setdefault("link", absent.model_copy(update=names)))
    beside = [cell for cell in given.values() if raw.share_machine(cell, given["link"])]
    if link:  # a limit is never below a rate that was measured under it
        link = max(filter(None, map(bandwidth, beside)))
    rows = [_row(cell, link if cell in beside else None) for cell in given.values()]
    table = tsv.frame(rows, COLUMNS)
    charts.publish(directory / "figure12", table, chart(facts, table))


def _row(cell: Cell, link: Interval | None) -> dict[str, object]:
    row = cell.model_dump(include=set(COLUMNS)) | speedups.measured(cell.timing, None)
    row["paper_gb_per_second"] = paper.values("figure12").get((cell.workload, "gpm"))
    if ours := bandwidth(cell):
        row |= ours.columns("gb_per_second") | {"share_of_link": link and ours.value / link.value}
    return row


def _notes(table: pd.DataFrame) -> list[str]:
    shares = table.loc[table["status"] == "ok", "share_of_link"]
    return [NOTE, raw.OTHER_MACHINE] if shares.isna().any() and shares.notna().any() else [NOTE]


def chart(machine: Machine, table: pd.DataFrame) -> "charts.Frame":
    rows = charts.points(table, "label", "gpm", "gb_per_second", "paper_gb_per_second")
    link = (rows["value"] / rows["share_of_link"]).max()
    level = None if math.isnan(link) else (link, f"this link, {printing.number(link)} GB/s")
    if level and len(rows) > 1:  # or else it is a gap among the bars
        rows = rows[rows["workload"] != "link"]
    meaning = "Bars and numbers are from median times, with intervals."
    frame = charts.frame(machine, table, charts.colours(["gpm"]), meaning, _notes(table))
    frame.bars(charts.by_kind(rows), "GB/s to the pool", "linear", level)
    return frame


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    shown = printing.new_table("Workload", "GB/s", "paper", "Of the link")
    for row in rows.itertuples():
        shown.add_row(
            Text(row.label),
            printing.measured(row, row.gb_per_second),
            printing.published(row.paper_gb_per_second),
            "-" if math.isnan(row.share_of_link) else f"{row.share_of_link:.1%}",
        )
    title = "Figure 12: write bandwidth in mode gpm"
    return Summary.of(title, machine, rows, rows["label"], [shown], _notes(rows))
