"""Prints a written table for a person to read."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
from rich.table import Table
from rich.text import Text

from gpmbench.reports import captions, paper, speed, speedups, tsv
from gpmbench.reports.paper import FIGURE9, Comparison
from gpmbench.reports.printing import (
    begin,
    duration,
    end,
    new_table,
    number,
    print_facts,
    run_facts,
    status_text,
)
from gpmbench.results import Machine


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

    console = begin("Speed in mode gpm", facts)
    console.print(_speed_table(rows, link))
    print_facts(console, run_facts(facts, rows))
    return end(console, notes, rows, rows["metric"])


def _show_comparison(comparison: Comparison, machine: Machine, rows: pd.DataFrame) -> bool:
    facts = run_facts(machine, rows)
    facts.append(("Paper", f"measured on {paper.PLATFORM}"))
    for source, labels in captions.inputs(rows).items():
        heading = "Inputs" if captions.is_generated(source) else "Your files"
        facts.append((heading, f"{source}: {labels}"))

    console = begin(f"{comparison.title}: speedup over {comparison.baseline}", machine)
    console.print(_comparison_table(comparison, rows))
    print_facts(console, facts)
    notes = captions.missing_baselines(rows, comparison.baseline)
    return end(console, notes, rows, rows["label"] + " " + rows["mode"])


def _comparison_table(comparison: Comparison, rows: pd.DataFrame) -> Table:
    modes = speedups.compared_modes(comparison, rows["mode"])
    in_paper = set(rows.dropna(subset="paper_speedup")["mode"])
    table = new_table("Workload")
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
        return status_text(row.status)
    if as_time or math.isnan(row.speedup):
        return Text(duration(row.seconds))
    return Text(f"{number(row.speedup)}x")


def _speed_table(rows: pd.DataFrame, link: float) -> Table:
    table = new_table("Metric")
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
            Text(number(row.value)) if row.status == "ok" else status_text(row.status),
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
        return f">= {number(row.target)} ({row.target / link:.0%})"
    return f"{'<=' if row.unit == speed.LATENCY else '>='} {row.target:,g}"
