"""Sharing the GPU: the geometric means of the scores, by file and by the first tenant's mode."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import pandas as pd
from rich.text import Text

from gpmbench.core.results import Machine
from gpmbench.report import charts, printing, tsv
from gpmbench.report.summary import Summary
from gpmbench.studies.sharing import scores
from gpmbench.studies.sharing.results import PairsCell
from gpmbench.studies.sharing.scores import NAMES, SCORE_COLUMNS

COLUMNS = {
    **dict.fromkeys(("file", "sharing"), tsv.TEXT),
    **dict.fromkeys(("cases", "cases_verified"), tsv.COUNT),
    **SCORE_COLUMNS,
    **tsv.ORIGIN,
    "mode": tsv.TEXT,
}
TITLES = {
    "p1": "First tenant, p1",
    "p2": "Neighbour, p2",
    "weighted_speedup": "Weighted speedup",
    "fairness": "Fairness",
}
NOTE = "A mean covers the verified cases alone."


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    facts = Machine.read(machine)
    cases = scores.table(scores.read(PairsCell, cells[0], facts))
    groups = cases.assign(mode=scores.first_modes(cases)).groupby(
        ["file", "mode", "sharing"], sort=False
    )
    table = tsv.frame([_row(rows) for _, rows in groups], COLUMNS)
    charts.publish(directory / "sharing_means", table, chart(facts, table))


def _row(rows: pd.DataFrame) -> dict[str, object]:
    verified = rows[rows["status"] == "ok"]
    like = (rows if verified.empty else verified).iloc[0]
    row: dict[str, object] = like[["file", "sharing", "mode", *tsv.ORIGIN]].to_dict()
    if not (scored := verified.dropna(subset="p1")).empty:
        row |= {column: geometric_mean(scored[column]) for column in SCORE_COLUMNS}
    return row | {"label": like["file"], "cases": len(rows), "cases_verified": len(verified)}


def _groups(rows: pd.DataFrame) -> pd.Series:
    """What each mean is over. The file is named only if there are several."""
    modes = rows["mode"].replace("", "other cases" if any(rows["mode"]) else "all cases")
    return modes if rows["file"].nunique() == 1 else rows["file"] + ": " + modes


def chart(machine: Machine, table: pd.DataFrame) -> "charts.Frame":
    rows = scores.drawn(table)
    rows = rows.assign(group=_groups(rows))
    frame = charts.frame(machine, table, scores.COLOURS, scores.MEANING, [NOTE], strips=2)
    strips = {"Geometric mean": TITLES, "Rounds/s of both": {"throughput": "Throughput"}}
    for axis, titles in strips.items():
        panels = (
            charts.points(rows, "group", rows["sharing"].map(NAMES), score).assign(panel=title)
            for score, title in titles.items()
        )
        frame.bars(pd.concat(panels), axis, "linear")
    return frame


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    names = _groups(rows) + " (" + rows["sharing"].map(NAMES) + ")"
    shown = printing.new_table("Group", "Cases", *scores.HEADINGS)
    for name, row in zip(names, rows.itertuples(), strict=True):
        count = f"{row.cases_verified} of {row.cases}"
        shown.add_row(Text(name), count, *scores.printed(row))
    return Summary.of("Sharing the GPU: geometric means", machine, rows, names, [shown], [NOTE])
