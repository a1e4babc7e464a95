"""Figure 11b: the latency of an insert into each log, by the number of threads."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gpmbench.core.results import Machine
from gpmbench.report import charts, paper, printing, raw, tsv
from gpmbench.report.interval import Interval
from gpmbench.report.summary import Summary
from gpmbench.studies.paper.reports.figure11a import headline_note, series, with_headline
from gpmbench.studies.paper.results import SweepCell

COLUMNS = {
    "log": tsv.TEXT,
    **dict.fromkeys(("partitions", "threads"), tsv.COUNT),
    "headline": tsv.TEXT,
    **tsv.interval("seconds"),
    **tsv.interval("speedup"),
    "paper_speedup": tsv.REAL,
    **tsv.ORIGIN,
}
PUBLISHED = paper.values("figure11b")["mean", "hcl"]
FEWEST_THREADS = 2500
"""Where the paper's curve starts."""


def advantages(cell: SweepCell) -> dict[int, dict[int, Interval]]:
    """Of HCL over the conventional log, by partitions and then by threads."""
    hcl = {
        point.threads: Interval.of(point.timing) for point in cell.points if not point.partitions
    }
    found: dict[int, dict[int, Interval]] = {}
    for point in cell.points:
        if point.partitions and point.threads in hcl:
            ratio = Interval.of(point.timing).over(hcl[point.threads])
            found.setdefault(point.partitions, {})[point.threads] = ratio
    in_range = [max(by_threads) >= FEWEST_THREADS for by_threads in found.values()]
    if cell.status == "ok" and not (in_range and all(in_range)):
        raise raw.lacking(cell, "points of both logs")
    return found


def mean(by_threads: dict[int, Interval]) -> Interval:
    """Geometric, over the paper's range of threads."""
    return Interval.mean([ratio for n, ratio in by_threads.items() if n >= FEWEST_THREADS])


def write(machine: Path, cells: Sequence[Path], directory: Path, log_partitions: int) -> None:
    """A row of the log `mean` has the `mean` of one number of partitions."""
    facts = Machine.read(machine)
    (cell,) = raw.read_as(SweepCell, cells, facts)
    ratios = advantages(cell)
    counts, headline = with_headline(ratios, log_partitions)
    rows: list[dict[str, object]] = []
    for point in cell.points:
        row = point.model_dump(include={"partitions", "threads"}) | {"log": point.series}
        if ratio := ratios.get(point.partitions or 0, {}).get(point.threads):
            row |= ratio.columns("speedup")
        rows.append(row | Interval.of(point.timing).columns("seconds"))
    for count in counts:
        average = mean(ratios[count]).columns("speedup") if ratios else {}
        published = PUBLISHED if count == headline else None
        rows.append({"log": "mean", "partitions": count, "paper_speedup": published} | average)
    for row in rows:
        row |= cell.model_dump(include=set(tsv.ORIGIN))
        if row["partitions"] is not None:
            row["headline"] = "yes" if row["partitions"] == headline else "no"
    table = tsv.frame(rows, COLUMNS)
    charts.publish(directory / "figure11b", table, chart(facts, table))


def _named(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(name=series(table))


def chart(machine: Machine, table: pd.DataFrame) -> "charts.Frame":
    rows = _named(table)
    rows[list(tsv.interval("seconds"))] *= 1e6
    times, ratios = (
        charts.points(rows, "threads", rows["name"], y) for y in ("seconds", "speedup")
    )
    level = PUBLISHED, f"paper's mean, {PUBLISHED:g}"
    conventional = rows.loc[rows["log"] == "mean", "name"].unique()
    colours = {"HCL": charts.MODE_COLOURS["gpm"]} | charts.colours(conventional, charts.SHADES)
    meaning = "Points are medians, with intervals."
    frame = charts.frame(machine, table, colours, meaning, _means(rows), strips=2)
    frame.lines(times, "Threads", "One insert, µs", "log")
    frame.lines(ratios, "Threads", "HCL's speedup", level=level)
    return frame


def _means(rows: pd.DataFrame) -> list[str]:
    means = rows[rows["log"] == "mean"].dropna(subset="speedup").itertuples()
    each = ", ".join(f"{printing.number(row.speedup)} with {row.name}" for row in means)
    return [f"Geometric means from {FEWEST_THREADS:,} threads up: {each}."] if each else []


def summary(machine: Machine, table: Path) -> Summary:
    rows = _named(tsv.read(table, COLUMNS))
    means = rows[rows["log"] == "mean"]
    logs = ["HCL", *means["name"]]
    shown = printing.new_table("Threads", *(name.replace(" ", "\n") for name in logs))
    for threads, points in rows.groupby("threads"):
        seconds = points.set_index("name")["seconds"].map(printing.duration)
        shown.add_row(f"{threads:,}", *(seconds.get(log, "-") for log in logs))
    ours = (printing.measured(row, row.speedup, "x") for row in means.itertuples())
    shown.add_row("HCL over it, mean", "", *ours, style="bold")
    theirs = (printing.published(value, "x") for value in means["paper_speedup"])
    shown.add_row("paper", "", *theirs, style="dim")
    title = "Figure 11b: one insert into HCL and into the conventional log"
    notes = [f"As in the paper, a mean is from {FEWEST_THREADS:,} threads up.", headline_note(rows)]
    return Summary.of(title, machine, rows, rows["label"], [shown], notes)
