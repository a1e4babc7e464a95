"""Each schedule's length and traffic, and the simulator's error."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from rich.table import Table
from rich.text import Text

from gpmbench.core.results import Machine
from gpmbench.report import charts, printing, raw, tsv
from gpmbench.report.goals import why_not_judged
from gpmbench.report.interval import Interval
from gpmbench.report.summary import Summary
from gpmbench.studies.scheduling.results import USUAL_ALPHA, Schedule, SchedulingCell

COLUMNS = {
    **{"dag": tsv.TEXT, "gpus": tsv.COUNT, "scheduler": tsv.TEXT, "alpha": tsv.REAL},
    **{"simulated": tsv.TEXT, **tsv.interval("makespan_s"), "gflops": tsv.REAL},
    **{"bytes_moved": tsv.COUNT, "bound_ratio": tsv.REAL, "part": tsv.TEXT, "saves": tsv.TEXT},
    **dict.fromkeys(("cores", "tasks", "logged_at_kill", "run_after_kill"), tsv.COUNT),
    **dict.fromkeys(("gpu_share", "planning_s", "predicted_s", "prediction_error"), tsv.REAL),
    **{"untried_error": tsv.REAL, "residual": tsv.REAL, **tsv.ORIGIN},
}
TARGET_ERROR = 0.2
SERIES = ("HEFT", "DADA 0", f"DADA {USUAL_ALPHA}", "DADA 1")
TITLES = {"cholesky": "Cholesky", "lu": "LU", "qr": "QR"}
SIMULATED = (
    "Simulated figures use the costs of the real run's tasks and transfers. The tasks of LU and QR "
    "were not run: their costs are scaled from Cholesky's. The number after DADA is its alpha."
)


def name_of(scheduler: str, alpha: float | None) -> str:
    if scheduler == "dada":
        return f"DADA {alpha:g}"
    names = {"heft": "HEFT", "cpu": "CPU alone", "gpu": "GPU alone", "whole": "whole matrix"}
    return names.get(scheduler, scheduler)


def origin(cell: SchedulingCell) -> dict[str, Any]:
    simulated = "no" if cell.mode == "real" else "yes"
    return cell.model_dump(include=set(tsv.ORIGIN)) | {"part": cell.mode, "simulated": simulated}


def _row(schedule: Schedule) -> dict[str, Any]:
    row, seconds = schedule.model_dump(exclude={"spans"}), schedule.makespan_s
    if schedule.timing:
        row |= Interval.of(schedule.timing).columns("makespan_s")
    if schedule.operations:
        row["gflops"] = schedule.operations / seconds / 1e9
    if schedule.bound_s:
        row["bound_ratio"] = seconds / schedule.bound_s
    if schedule.predicted_s:
        row["prediction_error"] = schedule.predicted_s / seconds - 1
    return row


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(name=list(map(name_of, rows["scheduler"], rows["alpha"])))


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    facts, rows = Machine.read(machine), []
    for cell in raw.read_as(SchedulingCell, cells, facts):
        rows += [origin(cell) | own for own in list(map(_row, cell.schedules)) or [{}]]
    table = tsv.frame(rows, COLUMNS)
    charts.publish(directory / "scheduling", table, chart(facts, table))


def chart(machine: Machine, table: pd.DataFrame) -> "charts.Frame":
    good = _named(table[table["status"] == "ok"])
    real, swept, own = (good[good["part"] == part] for part in ("real", "simulated", "graph"))
    strips = max(1, 2 * bool(len(swept)) + bool(len(real)) + bool(len(own)))
    colours = charts.colours(SERIES, ("#4477aa", *charts.SHADES[:3]))
    meaning = "Only the green bars are measured: medians, with intervals."
    frame = charts.frame(machine, table, colours, meaning, [SIMULATED], strips)
    if len(swept):
        swept = swept[swept["name"].isin(SERIES)].assign(
            gb=swept["bytes_moved"].astype(float) / 1e9
        )
        for value, axis in (("gflops", "Simulated GFLOP/s"), ("gb", "Simulated GB moved")):
            points = charts.points(swept, "gpus", swept["name"], value)
            frame.lines(points.assign(panel=swept["dag"].map(TITLES)), "GPUs", axis, "linear")
    if len(real):
        names = real["name"] + real["saves"].map({"tiles": "", "tasks": ",\nall saved"})
        axes: Any = frame.strip().subplots()
        ms = (
            1e3
            * real[["makespan_s", "makespan_s_low", "makespan_s_high", "predicted_s"]].to_numpy().T
        )
        bars = axes.bar(
            names, ms[0], 0.55, yerr=abs(ms[1:3] - ms[0]), color="#44aa99", error_kw={"lw": 0.6}
        )
        axes.bar_label(bars, list(map(printing.number, ms[0])), label_type="edge", padding=2)
        (marks,) = axes.plot(names, ms[3], "k_", markersize=34, markeredgewidth=1.2)
        axes.set(ylabel="Real Cholesky (ms, log)", yscale="log")
        axes.set_ylim(ms[1].min() / 3, 2.5 * max(ms[2].max(), 1e3 * real["predicted_s"].max()))
        axes.yaxis.set(major_formatter="{x:,g}", minor_formatter="")
        axes.yaxis.get_major_locator().set_params(subs=(1, 3))
        axes.legend(
            [bars, marks], ["measured", "predicted"], frameon=False, ncols=2, markerscale=0.4
        )
    if len(own):
        axes = frame.strip().subplots()
        axes.bar_label(axes.bar(own["name"], own["makespan_s"], 0.55, color="#cccccc"), padding=2)
        axes.set(ylabel="Your graph, simulated (s)", ymargin=0.15)
    if good.empty:
        frame.strip().text(0.5, 0.5, "not measured", ha="center")
    return frame


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    good = _named(rows[rows["status"] == "ok"])
    notes = [SIMULATED] * bool((good["part"] == "simulated").any())
    for row in good.dropna(subset="logged_at_kill").itertuples():
        notes.append(
            f"A run that saved every task was killed with {row.logged_at_kill} of {row.tasks} in "
            f"its log. The next process ran {row.run_after_kill}, and its factor was right."
        )
    shared = good.dropna(subset="untried_error")
    if len(shared):
        worst, untried = shared[["prediction_error", "untried_error"]].abs().max()
        verdict = "The target is met." if worst <= TARGET_ERROR else "The target is missed."
        notes.append(
            f"On both platforms the simulator's largest error is {worst:.1%} (target: "
            f"{TARGET_ERROR:.0%}), and {untried:.1%} before a scheduler's trial runs. "
            f"{why_not_judged(machine, rows['scale'][0]) or verdict}"
        )
    tables = [shown for shown in _tables(good) if shown.rows]
    return Summary.of("Scheduling: HEFT and DADA", machine, rows, rows["part"], tables, notes)


def _tables(rows: pd.DataFrame) -> Iterator[Table]:
    headings = ("Saves", "Time", "Predicted", "Error", "On GPU", "Residual")
    shown = printing.new_table("Scheduler", *headings, title="Cholesky, measured")
    for row in rows[rows["part"] == "real"].itertuples():
        guess = (printing.duration(row.predicted_s), f"{row.prediction_error:+.1%}")
        guess = guess if row.predicted_s > 0 else ("-", "-")
        time, share = printing.duration(row.makespan_s), f"{row.gpu_share:.0%}"
        shown.add_row(row.name, row.saves, time, *guess, share, f"{row.residual:.1e}")
    yield shown

    title = "Simulated GFLOP/s, and GB moved"
    shown = printing.new_table("Graph", "GPUs", *SERIES, title=title)
    swept = rows[(rows["part"] == "simulated") & rows["name"].isin(SERIES)]
    for (dag, gpus), alike in swept[swept["gpus"].isin((1, 2, 4, 8))].groupby(["dag", "gpus"]):
        pairs = zip(alike["gflops"], alike["bytes_moved"] / 1e9, strict=True)
        figures = (", ".join(map(printing.number, pair)) for pair in pairs)
        shown.add_row(TITLES[dag], str(gpus), *figures)
    yield shown

    title = "Your graph, simulated"
    shown = printing.new_table("Graph", "Scheduler", "Seconds", "Over the bound", title=title)
    for row in rows[rows["part"] == "graph"].itertuples():
        ratio = printing.measured(row, row.bound_ratio, "x")
        shown.add_row(Text(row.dag), row.name, f"{row.makespan_s:g}", ratio)
    yield shown
