"""Absolute rates, held against the project's targets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from rich.table import Table
from rich.text import Text

from gpmbench.core.errors import UserError
from gpmbench.core.results import Cell, Machine
from gpmbench.report import raw, tsv
from gpmbench.report.goals import why_not_judged
from gpmbench.report.printing import new_table, number, status_text
from gpmbench.report.summary import Summary
from gpmbench.report.tsv import REAL, TEXT
from gpmbench.studies.speed.training.figures import CEILINGS, Figure, figures
from gpmbench.studies.speed.training.results import TrainingCell

COLUMNS = {
    "metric": TEXT,
    "value": REAL,
    "unit": TEXT,
    "target": REAL,
    "met": TEXT,
    "status": TEXT,
    "backend": TEXT,
    "reason": TEXT,
    "scale": TEXT,
    "durability": TEXT,
    "share_of_link": REAL,
}
BANDWIDTH, LATENCY, STALL = "GB/s", "us", "ms/GiB"
_TIMES = {LATENCY: 1e6, STALL: 1e3 * 2**30, "s": 1}
"""The units of time, each with what a second for each item comes to."""


@dataclass(frozen=True)
class Metric:
    name: str
    workload: str
    unit: str
    counts: Literal["items", "bytes_persisted"] = "items"
    target: float | None = None
    """A ceiling for a time, and a floor for a rate."""
    floors: dict[str, float] = field(default_factory=dict)
    """In place of a fixed target, multiples of other metrics. All but the first may be missing."""
    phase: str = ""
    """Of the cell, in place of its own timing."""
    mode: str = "gpm"


LINK = Metric("link", "link", BANDWIDTH, "bytes_persisted")
METRICS = (
    LINK,
    Metric("kvs_set", "kvs", "M SETs/s", target=350),
    Metric("db_insert", "db_insert", BANDWIDTH, "bytes_persisted", floors={"link": 0.70}),
    Metric("db_update", "db_update", "M rows/s", target=250),
    Metric("log_append", "log_append", "M records/s", target=1500),
    Metric("checkpoint", "checkpoint", BANDWIDTH, floors={"link": 0.90}),
    Metric("restore", "restore", BANDWIDTH, floors={"link": 0.88}),
    Metric("checkpoint_dma", "checkpoint_dma", BANDWIDTH, floors={"link": 0.90}),
    Metric("checkpoint_small", "dnn", LATENCY, target=80),
    Metric("bfs_level", "bfs", LATENCY, target=15),
    Metric("srad", "srad", BANDWIDTH, "bytes_persisted", floors={"link": 0.80}),
    Metric("ps", "ps", BANDWIDTH, "bytes_persisted", floors={"link": 0.80}),
    Metric("save", "save", BANDWIDTH, floors={"link": 0.88, "torch_save": 30}),
    Metric("load", "load", BANDWIDTH, floors={"link": 0.88}),
    Metric("torch_save", "torch_save", BANDWIDTH),
    Metric("safetensors_load", "safetensors_load", BANDWIDTH),
    Metric("save_stall", "save_stall", STALL, target=2),
    Metric("disk", "disk", BANDWIDTH, floors={"disk_limit": 0.85}),
    Metric("disk_limit", "disk", BANDWIDTH, phase="limit"),
    Metric("table_put", "table_put", "M/s", target=1200),
    Metric("table_put_pipelined", "table_put_pipelined", "M/s"),
    Metric("table_put_pageable", "table_put_pageable", "M/s"),
    Metric("table_insert", "table_insert", "M/s"),
    Metric("table_put_volatile", "table_put_volatile", "M/s"),
    Metric("cpu_set", "kvs", "M SETs/s", mode="cpu"),
    Metric("rocksdb_set", "kvs", "M SETs/s", mode="rocksdb"),
    Metric("table_get", "table_get", "M/s", target=2500),
    Metric("table_put_wide", "table_put_wide", BANDWIDTH, floors={"link": 0.40}),
    Metric("table_recover", "table_recover", "s", target=1),
)
_FLOORS = {metric.name: metric.floors for metric in METRICS}


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    """Writes speed.tsv, with a row for each metric whose cell is given."""
    facts = Machine.read(machine)
    given = {(cell.workload, cell.mode): cell for cell in raw.read_as(TrainingCell, cells, facts)}
    pairs = [(it, given[key]) for it in METRICS if (key := (it.workload, it.mode)) in given]
    values = {metric.name: _value(metric, cell) for metric, cell in pairs}
    sources = {metric.name: cell for metric, cell in pairs}

    def beside(cell: Cell) -> dict[str, float | None]:
        return {name: values[name] for name in values if raw.share_machine(cell, sources[name])}

    raised = ""
    if LINK.name in sources:
        raised = _raise_link(near := beside(sources[LINK.name]))
        values |= near
    found = [(_figure(metric, beside(cell)), cell) for metric, cell in pairs]
    found += [(figure, cell) for cell in given.values() for figure in figures(cell)]
    rows = [_row(figure, cell, facts, beside(cell).get(LINK.name)) for figure, cell in found]
    if raised:
        rows[0]["reason"] = raised
    if not rows:
        needed = ", ".join(dict.fromkeys(metric.workload for metric in METRICS))
        raise UserError(f"No result gives a speed metric.\nRun one of {needed} in mode gpm.")
    tsv.write(tsv.frame(rows, COLUMNS), directory / "speed.tsv")


def _raise_link(values: dict[str, float | None]) -> str:
    """A limit is never below a rate that was measured under it. Says so if it was."""
    under = {name: value or 0 for name, value in values.items() if LINK.name in _FLOORS[name]}
    fastest, own = max(under, key=under.__getitem__, default=""), values.get(LINK.name)
    if not own or own >= under.get(fastest, 0):
        return ""
    values[LINK.name] = under[fastest]
    return f"link is the rate of {fastest}, since its own cell read less: {number(own)} GB/s."


def _figure(metric: Metric, values: dict[str, float | None]) -> Figure:
    target = metric.target
    if values.get(next(iter(metric.floors), "")):
        target = max(times * (values.get(name) or 0) for name, times in metric.floors.items())
    return Figure(metric.name, metric.unit, values[metric.name], target)


def _row(figure: Figure, cell: Cell, machine: Machine, link: float | None) -> dict[str, object]:
    name, unit, value, target = figure
    row = {"metric": name, "value": value, "unit": unit, "target": target, "met": ""}
    if value is not None and link and unit == BANDWIDTH:
        row["share_of_link"] = value / link
    if value is not None and target is not None and not why_not_judged(machine, cell.scale):
        row["met"] = "yes" if (value <= target if _is_ceiling(unit) else value >= target) else "no"
    return row | cell.model_dump(include=set(COLUMNS))


def _is_ceiling(unit: str) -> bool:
    return unit in _TIMES or unit in CEILINGS


def _value(metric: Metric, cell: Cell) -> float | None:
    if cell.timing is None:
        return None
    count = raw.count(cell, metric.counts)
    if metric.phase and metric.phase not in cell.phases:
        raise raw.lacking(cell, f"time of its {metric.phase}")
    seconds = cell.phases.get(metric.phase, cell.timing).median
    if metric.unit in _TIMES:
        return seconds / count * _TIMES[metric.unit]
    return count / seconds / (1e9 if metric.unit == BANDWIDTH else 1e6)


def summary(machine: Machine, table: Path) -> Summary:
    """A missed target is no failure."""
    rows = tsv.read(table, COLUMNS)
    notes = [why_not_judged(machine, rows["scale"].iloc[0])]
    notes += list(rows.loc[(rows["metric"] == LINK.name) & (rows["status"] == "ok"), "reason"])
    rates = rows[rows["unit"] == BANDWIDTH]
    if len(rates) and rates["share_of_link"].isna().all():
        notes.append("The link has no verified result, so the GB/s rows have no target.")
    elif rates["share_of_link"].count() < rates["value"].count():
        notes.append(raw.OTHER_MACHINE)
    return Summary.of("Speed in mode gpm", machine, rows, rows["metric"], [_table(rows)], notes)


def _table(rows: pd.DataFrame) -> Table:
    table = new_table("Metric")
    table.add_column("Value", justify="right")
    table.add_column("Unit")
    table.add_column("Of link", justify="right")
    table.add_column("Target", justify="right")
    if (rows["met"] != "").any():
        table.add_column("Met")
    for row in rows.itertuples():
        line = [
            Text(row.metric),
            Text(number(row.value)) if row.status == "ok" else status_text(row.status),
            Text(row.unit),
            Text("" if math.isnan(row.share_of_link) else f"{row.share_of_link:.1%}"),
            Text(_target(row)),
            Text(row.met, style="green" if row.met == "yes" else "bold yellow"),
        ]
        table.add_row(*line[: len(table.columns)])
    return table


def _target(row: Any) -> str:
    if math.isnan(row.target):
        return ""
    if floors := _FLOORS.get(row.metric):
        parts = (
            f"{times:g}x {name}" if times > 1 else f"{times:.0%}" + f" of {name}" * (name != "link")
            for name, times in floors.items()
        )
        return f">= {number(row.target)} ({', '.join(parts)})"
    return f"{'<=' if _is_ceiling(row.unit) else '>='} {row.target:,g}"
