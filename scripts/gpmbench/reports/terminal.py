"""Prints a written table for a person to read."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpmbench.reports import captions, paper, speed, speedups, tsv
from gpmbench.reports.paper import FIGURE9, Comparison
from gpmbench.results import Machine

FAILURES = ("failed", "timeout")


def show_figure9(machine: Path, table: Path) -> bool:
    """False if a cell failed or timed out."""
    return _show_comparison(FIGURE9, Machine.read(machine), tsv.read(table, speedups.COLUMNS))


def show_speed(machine: Path, table: Path) -> bool:
    """False if a cell failed or timed out. A missed target is no failure."""
    facts, rows = Machine.read(machine), tsv.read(table, speed.COLUMNS)
    link = rows.set_index("metric")["value"].get(speed.LINK.name, math.nan)
    notes = [speed.why_not_judged(facts, rows["scale"].iloc[0])]
    if math.isnan(link) and (rows["unit"] == speed.BANDWIDTH).any():
        notes.append("The link has no verified result, so the GB/s rows have no target.")

    console = _begin("Speed in mode gpm", facts)
    console.print(_speed_table(rows, link))
    _print_facts(console, _run_facts(facts, rows))
    return _end(console, notes, rows, rows["metric"])


def _show_comparison(comparison: Comparison, machine: Machine, rows: pd.DataFrame) -> bool:
    facts = _run_facts(machine, rows)
    facts.append(("Paper", f"measured on {paper.PLATFORM}"))
    for source, labels in captions.inputs(rows).items():
        heading = "Inputs" if captions.is_generated(source) else "Your files"
        facts.append((heading, f"{source}: {labels}"))

    console = _begin(f"{comparison.title}: speedup over {comparison.baseline}", machine)
    console.print(_comparison_table(comparison, rows))
    _print_facts(console, facts)
    notes = captions.missing_baselines(rows, comparison.baseline)
    return _end(console, notes, rows, rows["label"] + " " + rows["mode"])


def _comparison_table(comparison: Comparison, rows: pd.DataFrame) -> Table:
    modes = speedups.compared_modes(comparison, rows["mode"])
    in_paper = set(rows.dropna(subset="paper_speedup")["mode"])
    table = _table("Workload")
    table.add_column(f"{comparison.baseline} time", justify="right", overflow="fold")
    for mode in modes:
        table.add_column(mode, justify="right", overflow="fold")
        if mode in in_paper:
            table.add_column("paper", justify="right", style="dim", header_style="dim")

    for kind, of_kind in rows.groupby("kind", sort=False):
        table.add_row(Text(kind.capitalize(), style="italic"))
        for _, of_workload in of_kind.groupby("workload", sort=False):
            cells = {row.mode: row for row in of_workload.itertuples()}
            line = [Text(f" {of_workload['label'].iloc[0]}")]
            line.append(_outcome(cells.get(comparison.baseline), as_time=True))
            for mode in modes:
                line.append(_outcome(cells.get(mode)))
                if mode in in_paper:
                    published = cells[mode].paper_speedup if mode in cells else math.nan
                    line.append(Text("-" if math.isnan(published) else f"{published:g}x"))
            table.add_row(*line)
    return table


def _outcome(row: Any, as_time: bool = False) -> Text:
    """The speedup if there is one, else the time, else why there is neither."""
    if row is None:
        return Text("-")
    if row.status != "ok":
        return _status(row.status)
    if as_time or math.isnan(row.speedup):
        return Text(_duration(row.seconds))
    return Text(f"{_number(row.speedup)}x")


def _speed_table(rows: pd.DataFrame, link: float) -> Table:
    table = _table("Metric")
    table.add_column("Value", justify="right")
    table.add_column("Unit")
    table.add_column("Of link", justify="right")
    table.add_column("Target", justify="right")
    if (rows["met"] != "").any():
        table.add_column("Met")
    for row in rows.itertuples():
        share = row.value / link if row.unit == speed.BANDWIDTH else math.nan
        line = [
            Text(row.metric),
            Text(_number(row.value)) if row.status == "ok" else _status(row.status),
            Text(row.unit),
            Text("" if math.isnan(share) else f"{share:.1%}"),
            Text(_target(row, link)),
            Text(row.met, style="green" if row.met == "yes" else "bold yellow"),
        ]
        table.add_row(*line[: len(table.columns)])
    return table


def _target(row: Any, link: float) -> str:
    if math.isnan(row.target):
        return ""
    if row.unit == speed.BANDWIDTH:
        return f">= {_number(row.target)} ({row.target / link:.0%})"
    return f"{'<=' if row.unit == speed.LATENCY else '>='} {row.target:,g}"


def _begin(title: str, machine: Machine) -> Console:
    # Reasons and file names are the user's text, so nothing in them may be interpreted.
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(f"\n{title}", style="bold")
    if machine.backend == "emulated":
        console.print(captions.EMULATED, style="bold yellow")
    console.print()
    return console


def _table(first_column: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first_column, overflow="fold")
    return table


def _run_facts(machine: Machine, rows: pd.DataFrame) -> list[tuple[str, str]]:
    return [
        ("Machine", captions.hardware(machine)),
        ("Run", captions.settings(machine, rows)),
        ("Pool", captions.pool(machine, rows)),
    ]


def _print_facts(console: Console, facts: Iterable[tuple[str, str]]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for heading, text in facts:
        grid.add_row(Text(heading), Text(text))
    console.print()
    console.print(grid)


def _end(console: Console, notes: list[str], rows: pd.DataFrame, names: pd.Series) -> bool:
    gaps = rows.assign(name=names)[rows["status"] != "ok"]
    if any(notes) or not gaps.empty:
        console.print()
    for note in filter(None, notes):
        console.print(note)
    for row in gaps.itertuples():
        reason = row.reason or "No reason was recorded."
        # Left for the terminal to wrap, so that a path in a reason can be copied or searched for.
        console.print(
            Text.assemble(row.name, " ", _status(row.status), ": ", reason), soft_wrap=True
        )
    return not gaps["status"].isin(FAILURES).any()


def _status(status: str) -> Text:
    return Text(status, style="bold red" if status in FAILURES else "yellow")


def _number(value: float) -> str:
    """Three significant figures, or every digit of a larger number."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{_number(seconds)} s"
    return f"{_number(seconds * 1e3)} ms" if seconds >= 1e-3 else f"{_number(seconds * 1e6)} us"
