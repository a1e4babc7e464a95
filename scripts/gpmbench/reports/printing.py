"""What all printed tables share: the heading, the machine's facts, gaps and number formats."""

from collections.abc import Iterable

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpmbench.reports import captions
from gpmbench.results import Machine

FAILURES = ("failed", "timeout")


def new_console() -> Console:
    # Reasons and file names are the user's text, so nothing in them may be interpreted.
    return Console(markup=False, emoji=False, highlight=False)


def begin(title: str, machine: Machine) -> Console:
    console = new_console()
    console.print(f"\n{title}", style="bold")
    if machine.backend == "emulated":
        console.print(captions.EMULATED, style="bold yellow")
    console.print()
    return console


def new_table(first_column: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first_column, overflow="fold")
    return table


def run_facts(machine: Machine, rows: pd.DataFrame) -> list[tuple[str, str]]:
    return [
        ("Machine", captions.hardware(machine)),
        ("Run", captions.settings(machine, rows)),
        ("Pool", captions.pool(machine, rows)),
    ]


def print_facts(console: Console, facts: Iterable[tuple[str, str]]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for heading, text in facts:
        grid.add_row(Text(heading), Text(text))
    console.print()
    console.print(grid)


def end(console: Console, notes: list[str], rows: pd.DataFrame, names: pd.Series) -> bool:
    gaps = rows.assign(name=names)[rows["status"] != "ok"]
    if any(notes) or not gaps.empty:
        console.print()
    for note in filter(None, notes):
        console.print(note)
    for row in gaps.itertuples():
        reason = row.reason or "No reason was recorded."
        # Left for the terminal to wrap, so that a path in a reason can be copied or searched for.
        console.print(
            Text.assemble(row.name, " ", status_text(row.status), ": ", reason), soft_wrap=True
        )
    return not gaps["status"].isin(FAILURES).any()


def status_text(status: str) -> Text:
    return Text(status, style="bold red" if status in FAILURES else "yellow")


def number(value: float) -> str:
    """Three significant figures, or every digit of a larger number."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{number(seconds)} s"
    return f"{number(seconds * 1e3)} ms" if seconds >= 1e-3 else f"{number(seconds * 1e6)} us"
