"""Figure 1a: the SET throughput of gpKVS, and of key-value stores on the CPU."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from rich.text import Text

from gpmbench.core.results import Cell, Machine
from gpmbench.report import charts, paper, printing, raw, tsv
from gpmbench.report.interval import Interval, rate
from gpmbench.report.summary import Summary
from gpmbench.studies.paper.reports.figure9 import GPUFS

COLUMNS = {
    **dict.fromkeys(("workload", "mode"), tsv.TEXT),
    **tsv.interval("throughput"),
    "paper_throughput": tsv.REAL,
    **tsv.interval("speedup"),
    "paper_speedup": tsv.REAL,
    **tsv.interval("seconds"),
    "items": tsv.COUNT,
    **tsv.ORIGIN,
}
LABELS = {
    "gpm": "gpKVS",
    "cpu": "gpKVS on the CPU",
    "pmdk": "PMDK hash map",
    "rocksdb": "RocksDB",
    "matrixkv": "MatrixKV",
    "table": "libgpm.Table (not in the paper)",
}
NOTES = [
    "The paper's values beside the PMDK hash map are pmemkv's.",
    "libgpm.Table has a load of its own, that of table_put in speed: new values, from the host, "
    "for the keys of a half-full table.",
]


def throughput(cell: Cell) -> Interval | None:
    """In millions of SETs a second."""
    return rate(raw.count(cell, "items") / 1e6, cell.timing) if cell.timing else None


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    facts = Machine.read(machine)
    given = {cell.mode: cell for cell in map(_as_store, raw.read_cells(cells, facts))}
    like = next(iter(given.values()))
    given["matrixkv"] = raw.not_run(like, "matrixkv", "This project does not run it.")
    stores = {mode: given.get(mode) or raw.not_run(like, mode) for mode in LABELS}
    table = tsv.frame([_row(cell, stores["gpm"]) for cell in stores.values()], COLUMNS)
    charts.publish(directory / "figure1a", table, chart(facts, table))


def _as_store(cell: Cell) -> Cell:
    return cell.model_copy(update={"mode": "table"}) if cell.workload == "table_put" else cell


def _row(cell: Cell, gpm: Cell) -> dict[str, object]:
    subject, published = paper.STORES.get(cell.mode, cell.mode), paper.values("figure1a")
    row = cell.model_dump(include=set(COLUMNS)) | {
        "label": LABELS[cell.mode],
        "paper_throughput": published.get((subject, "throughput")),
        "paper_speedup": published.get((subject, "gpm")),
    }
    if cell.timing and (theirs := throughput(cell)):
        row |= Interval.of(cell.timing).columns("seconds") | theirs.columns("throughput")
        if cell is not gpm and raw.share_machine(cell, gpm) and (ours := throughput(gpm)):
            row |= ours.over(theirs).columns("speedup")
    return row


def chart(machine: Machine, table: pd.DataFrame) -> "charts.Frame":
    colours = {"gpm": charts.MODE_COLOURS["gpm"], "on the CPU": charts.MODE_COLOURS["cpu"]}
    colours["table"] = charts.MODE_COLOURS["gpm-eadr"]
    series = table["mode"].where(table["mode"].isin(colours), "on the CPU")
    rows = charts.points(table, "label", series, "throughput", "paper_throughput")
    meaning = "Bars and numbers are from median times, with intervals."
    frame = charts.frame(machine, table, colours, meaning, NOTES)
    frame.bars(rows, "Million SETs a second", "log")
    return frame


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    shown = printing.new_table("Store", "M SETs/s", "paper", "gpKVS over it", "paper")
    for row in rows.itertuples():
        shown.add_row(
            Text(row.label),
            printing.measured(row, row.throughput),
            printing.published(row.paper_throughput),
            printing.measured(row, row.speedup, "x") if row.status == "ok" else Text("-"),
            printing.published(row.paper_speedup, "x"),
        )
    title = "Figure 1a: gpKVS against stores on the CPU"
    return Summary.of(title, machine, rows, rows["label"], [shown], [*NOTES, GPUFS])
