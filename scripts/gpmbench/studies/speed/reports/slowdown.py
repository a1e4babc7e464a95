"""How much longer training takes with a checkpoint every few steps."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gpmbench.core.results import Machine
from gpmbench.report import charts, printing, raw, tsv
from gpmbench.report.interval import Interval
from gpmbench.report.summary import Summary
from gpmbench.studies.speed.training.cells import COPY
from gpmbench.studies.speed.training.results import TrainingCell

COLUMNS = {
    "method": tsv.TEXT,
    "interval": tsv.COUNT,
    **tsv.interval("slowdown"),
    "step_seconds": tsv.REAL,
    "items": tsv.COUNT,
    "implementation": tsv.TEXT,
    **tsv.ORIGIN,
    "job": tsv.TEXT,
    "copy_seconds": tsv.REAL,
}


JOBS = {"training": "GPT-2", "training_peers": "GPT-2", "slowdown": "Perceptron"}
"""By the cell that measures each."""


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    facts = Machine.read(machine)
    table = tsv.frame(
        [row for cell in raw.read_as(TrainingCell, cells, facts) for row in _rows(cell)], COLUMNS
    )
    points = charts.points(table, "interval", table["method"], "slowdown")
    colours = charts.colours(list(table["method"].unique()))
    meaning = "Points are ratios of median times, with intervals."
    chart = charts.frame(facts, table, colours, meaning, _notes(table))
    panels = points.assign(panel=table["job"] if table["job"].nunique() > 1 else "")
    chart.lines(panels, "Steps between checkpoints", "Time over that with no checkpoints")
    charts.publish(directory / "slowdown", table, chart)


def _rows(cell: TrainingCell) -> list[dict[str, object]]:
    common = cell.model_dump(include=set(COLUMNS)) | {"job": JOBS.get(cell.workload, cell.workload)}
    if cell.timing is None:
        return [common | {"method": "every method", "interval": 1}]
    timings = {name: it for name, it in cell.phases.items() if name.rpartition("/")[2].isdigit()}
    if not timings:
        raise raw.lacking(cell, "times by method and interval")
    copy = cell.phases.get(COPY)
    common |= {"step_seconds": cell.timing.median, "copy_seconds": copy and copy.median}
    rows = []
    for name, timing in timings.items():
        method, _, interval = name.rpartition("/")
        row = Interval.of(timing).over(Interval.of(cell.timing)).columns("slowdown")
        rows.append(common | row | {"method": method, "interval": int(interval)})
    return rows


def _notes(rows: pd.DataFrame) -> list[str]:
    notes = []
    for row in rows[rows["status"] == "ok"].drop_duplicates("job").itertuples():
        note = (
            f"{row.job}: a step takes {printing.duration(row.step_seconds)} under "
            f"{row.implementation}, and the state is {row.items / 2**20:,.4g} MiB."
        )
        if row.copy_seconds > 0:
            note += f" Copying that takes {printing.duration(row.copy_seconds)}"
            is_short = row.step_seconds < row.copy_seconds
            note += ", so a step is too short to hide it." if is_short else "."
        notes.append(note)
    return [*notes, "Every method writes to the pool."] if notes else []


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    intervals = sorted(rows["interval"].unique())
    shown = printing.new_table("Job", "Method", *(f"Every {n}" for n in intervals))
    for (job, method), of_method in rows.groupby(["job", "method"], sort=False):
        values = {
            row.interval: printing.measured(row, row.slowdown, "x")
            for row in of_method.itertuples()
        }
        shown.add_row(job, method, *(values.get(interval, "") for interval in intervals))
    title = "Training time with a checkpoint every few steps, over that with none"
    return Summary.of(title, machine, rows, rows["label"], [shown], _notes(rows))
