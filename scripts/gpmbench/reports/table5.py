"""Table 5: how long recovery takes, and how long a user waits for it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.table import Table
from rich.text import Text

from gpmbench.errors import UserError
from gpmbench.reports import paper, printing, raw, tsv
from gpmbench.results import Cell, Machine

WAITS = ("python", "context", "inputs", "reopen", "reload", "total")
SHARES = {"percent": "step", "percent_of_run": "run", "percent_of_timed": "timed"}
"""The recovery as a share of each of these phases."""
NUMBERS = (
    *("recovery_seconds", "recovery_seconds_low", "recovery_seconds_high", "operation_seconds"),
    *(*SHARES, "paper_percent"),
    *(f"{wait}_seconds" for wait in WAITS),
)
TEXTS = ("status", "backend", "durability", "mode", "label", "kind", "scale", "reason")
COLUMNS = {
    "workload": tsv.TEXT,
    **dict.fromkeys(NUMBERS, tsv.REAL),
    **dict.fromkeys(TEXTS, tsv.TEXT),
}
NOTES = [
    "The crash comes just before the last commit. Recovery is the undo or the restore, in a new "
    "process (checking the log is part of reopening); the operation is one transaction, "
    "or the rounds up to a checkpoint and its save.",
    "The paper's checkpointing values divide one restore by the time of all of a run's "
    "checkpoints. The table's file has that as percent_of_timed, comparable at scale=paper.",
]


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    rows = [_row(cell) for cell in raw.read_cells(cells, Machine.read(machine))]
    tsv.write(tsv.frame(rows, COLUMNS), directory / "table5.tsv")


def _row(cell: Cell) -> dict[str, object]:
    row: dict[str, object] = cell.model_dump(include={"workload", *TEXTS})
    row["paper_percent"] = paper.values("table5").get((cell.workload, cell.mode))
    if cell.timing is None:
        return row
    if not {*WAITS, *SHARES.values()} <= cell.phases.keys():
        raise UserError(f"The recovery of {cell.label} lacks times.\nDelete it and run it again.")
    phases = {name: timing.median for name, timing in cell.phases.items()}
    return row | {
        "recovery_seconds": cell.timing.median,
        "recovery_seconds_low": cell.timing.low,
        "recovery_seconds_high": cell.timing.high,
        "operation_seconds": phases["step"],
        **{share: 100 * cell.timing.median / phases[whole] for share, whole in SHARES.items()},
        **{f"{wait}_seconds": phases[wait] for wait in WAITS},
    }


def show(machine: Path, table: Path) -> bool:
    """False if a cell failed or timed out."""
    facts, rows = Machine.read(machine), tsv.read(table, COLUMNS)
    console = printing.begin("Table 5: restoration latency in mode gpm", facts)
    latency = _table("Recovery", "Operation", "Share", "paper")
    waits = _table("Python", "Context", "Inputs", "Reopen", "Reload", "Recovery", "Usable")
    for row in rows.itertuples():
        if row.status != "ok":
            latency.add_row(Text(row.label), printing.status_text(row.status))
            continue
        published = "-" if math.isnan(row.paper_percent) else f"{row.paper_percent:g}%"
        shares = (f"{printing.number(row.percent)}%", published)
        latency.add_row(Text(row.label), *_durations(row, "recovery", "operation"), *shares)
        waits.add_row(Text(row.label), *_durations(row, *WAITS[:-1], "recovery", "total"))
    console.print(latency)
    console.print("\nFrom the start of the process to usable state\n", style="bold")
    console.print(waits)
    printing.print_facts(console, printing.run_facts(facts, rows))
    return printing.end(console, NOTES, rows, rows["label"])


def _table(*headings: str) -> Table:
    table = printing.new_table("Workload")
    for heading in headings:
        table.add_column(heading, justify="right")
    return table


def _durations(row: Any, *phases: str) -> list[str]:
    return [printing.duration(getattr(row, f"{phase}_seconds")) for phase in phases]
