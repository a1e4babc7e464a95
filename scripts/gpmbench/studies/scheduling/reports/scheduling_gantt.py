"""Some schedules task by task: the real run, four simulated GPUs, and the user's graph."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gpmbench.core.results import Machine
from gpmbench.report import charts, raw, tsv
from gpmbench.report.summary import Summary
from gpmbench.studies.scheduling.reports.scheduling import name_of, origin
from gpmbench.studies.scheduling.results import SchedulingCell

SPAN = {
    **dict.fromkeys(("task", "kind", "worker"), tsv.TEXT),
    "start_s": tsv.REAL,
    "end_s": tsv.REAL,
}
COLUMNS = {
    **{"dag": tsv.TEXT, "gpus": tsv.COUNT, "scheduler": tsv.TEXT, "alpha": tsv.REAL},
    **{"simulated": tsv.TEXT, **SPAN, "part": tsv.TEXT, **tsv.ORIGIN},
}
MOST_NAMES, LONGEST_NAME = 30, 24
MEANING = "A bar is a task. Transfers are not drawn, nor are workers that ran nothing."


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    facts, rows = Machine.read(machine), []
    for cell in raw.read_as(SchedulingCell, cells, facts):
        spans = []
        for schedule in cell.schedules:
            names = schedule.model_dump(include={"dag", "gpus", "scheduler", "alpha"})
            spans += [names | dict(zip(SPAN, span, strict=True)) for span in schedule.spans]
        common = origin(cell)
        rows += [common | span for span in spans or [{}]]
    table = tsv.frame(rows, COLUMNS)
    good = table[table["status"] == "ok"]
    schedules = good.groupby(["part", "scheduler"], sort=False)
    colours = charts.colours(list(good["kind"].unique()) or ["task"])
    frame = charts.frame(facts, table, colours, MEANING, strips=max(1, len(schedules)))
    for (part, _), own in schedules:
        axes = frame.strip(0.75 + 0.13 * own["worker"].nunique()).subplots()
        _draw(axes, own, colours, good.loc[good["part"] == part, "end_s"].max())
    if good.empty:
        frame.strip().text(0.5, 0.5, "not measured", ha="center")
    charts.publish(directory / "scheduling_gantt", table, frame)


def _draw(axes: Any, rows: pd.DataFrame, colours: dict[str, str], longest: float) -> None:
    first, few = rows.iloc[0], len(rows) <= MOST_NAMES
    unit, factor = ("s", 1) if first["part"] == "graph" else ("ms", 1e3)
    workers = sorted(rows["worker"].unique(), key=lambda name: (name[:3], len(name), name))
    for (worker, kind), own in rows.groupby(["worker", "kind"]):
        height = workers.index(worker)
        spans = factor * own[["start_s"]].assign(length=own["end_s"] - own["start_s"]).to_numpy()
        style = {"facecolor": colours[kind], "edgecolor": "white", "linewidth": 0.6 * few}
        axes.broken_barh(spans, (height - 0.42, 0.84), **style)
        if few and kind == "task":
            for (start, length), name in zip(spans, own["task"], strict=True):
                place = {"ha": "center", "va": "center", "clip_on": True}
                axes.text(start + length / 2, height, name[:LONGEST_NAME], size=6.5, **place)
    how = "simulated" if first["simulated"] == "yes" else "measured"
    name = name_of(first["scheduler"], first["alpha"])
    axes.set_title(f"{first['dag']:.60} by {name}, {how}", size=9, weight="bold", pad=3)
    axes.set_yticks(range(len(workers)), [worker[:LONGEST_NAME] for worker in workers], size=7)
    axes.set(xlim=(0, factor * longest or 1), ylim=(len(workers) - 0.5, -0.5), xlabel=unit)


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    note = f"{table.name} has each task's worker, start and end."
    return Summary.of("Scheduling: Gantt charts", machine, rows, rows["part"], [], [note])
