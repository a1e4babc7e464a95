"""Sharing the GPU: each case's scores, and what a neighbour loses to each way of persisting."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import pandas as pd
from rich.table import Table
from rich.text import Text

from gpmbench.core.results import Machine
from gpmbench.report import charts, printing, tsv
from gpmbench.report.summary import Summary
from gpmbench.studies.sharing import scores
from gpmbench.studies.sharing.results import PairsCell
from gpmbench.studies.sharing.scores import COLUMNS, MEANING, NAMES

WAYS = {"gpm": "kernel stores", "cap-tuned": "DMA"}
AXES = {
    "p1": "First tenant's rate, p1",
    "p2": "Neighbour's rate, p2",
    "weighted_speedup": "Weighted speedup",
    "fairness": "Fairness",
}
PLACES = "The first tenant is named above each panel, and its neighbour under the bars."
LONGEST_NAME = 24


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    facts = Machine.read(machine)
    table = scores.table(scores.read(PairsCell, cells[0], facts))
    charts.publish(directory / "sharing", table, chart(facts, table))


def chart(machine: Machine, table: pd.DataFrame) -> "charts.Frame":
    """A group of bars for each neighbour. Where every first tenant persists, its mode is the
    series. Otherwise the way of sharing is, and each first tenant has a panel."""
    rows = scores.drawn(table)
    sharing, modes = rows["sharing"].map(NAMES), scores.first_modes(rows)
    rows = rows.assign(group=rows["keyword2"].map(_short))
    if (modes != "").all():
        programs = rows["exec1"].str.partition(":")[0].map(_short)
        rows = rows.assign(panel=programs + ", " + sharing, way=modes)
        colours = charts.colours(modes.unique())
    else:
        rows, colours = rows.assign(panel=rows["keyword1"].map(_short), way=sharing), scores.COLOURS
    if rows.duplicated(["panel", "group", "way"]).any():
        number = rows.groupby(["file", "case"], sort=False).ngroup() + 1
        rows["group"] = rows["case"].map(_short)
        if rows.duplicated(["panel", "group", "way"]).any():
            rows["group"] += " (" + number.astype(str) + ")"
    frame = charts.frame(machine, table, colours, MEANING, [PLACES], strips=len(AXES))
    for score, axis in AXES.items():
        points = charts.points(rows, "group", rows["way"], score)
        frame.bars(points.assign(panel=rows["panel"]), axis, "linear")
    return frame


def _short(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "..."


def matched(rows: pd.DataFrame) -> pd.DataFrame:
    """Where a neighbour met one program under both `WAYS`: its p, and the program's own."""
    sides = pd.concat(
        pd.DataFrame(
            {
                "sharing": rows["sharing"],
                "program": rows[f"exec{own}"].str.partition(":")[0],
                "mode": rows[f"exec{own}"].str.partition(":")[2],
                "neighbour": rows[f"exec{other}"],
                "p": rows[f"p{other}"],
                "own": rows[f"p{own}"],
            }
        )
        for own, other in ("12", "21")
    )
    keys = ["sharing", "program", "neighbour"]
    sides = sides.dropna().drop_duplicates([*keys, "mode"])
    stores, dma = (sides[sides["mode"] == mode] for mode in WAYS)
    return stores.merge(dma, on=keys, suffixes=("_stores", "_dma"))


def _losses(pairs: pd.DataFrame, sharing: str) -> Table:
    headings = ("Loses to stores", "to DMA", "Storer's p", "DMA's p")
    shown = printing.new_table(
        "Neighbour", *headings, title=f"A neighbour's loss, {NAMES[sharing]}"
    )
    for row in pairs.itertuples():
        shown.add_row(
            Text(f"{row.neighbour} beside {row.program}"),
            *(f"{1 - p:.0%}" for p in (row.p_stores, row.p_dma)),
            *(f"{p:.2f}" for p in (row.own_stores, row.own_dma)),
        )
    return shown


def _finding(pairs: pd.DataFrame, sharing: str, program: str) -> str:
    stores, dma = (1 - geometric_mean(pairs[column]) for column in ("p_stores", "p_dma"))
    return (
        f"Beside {program}, {NAMES[sharing]}, a neighbour loses {stores:.0%} to kernel stores and "
        f"{dma:.0%} to DMA (geometric mean of {len(pairs)})."
    )


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    tables = []
    for (file, sharing), own in rows.groupby(["file", "sharing"], sort=False):
        if sharing != "alone" and not (own["status"] == "unavailable").all():
            tables.append(_scores(own, f"{file}, {NAMES[sharing]}"))
    pairs = matched(rows)
    tables += [_losses(own, sharing) for sharing, own in pairs.groupby("sharing", sort=False)]
    notes = [MEANING]
    if machine.backend != "emulated":  # where processes compete for the CPU, and no GPU is shared
        groups = pairs.groupby(["sharing", "program"], sort=False)
        notes += [_finding(own, *key) for key, own in groups]
    names = rows["case"] + " (" + rows["sharing"].map(NAMES) + ")"
    return Summary.of("Sharing the GPU", machine, rows, names, tables, notes)


def _scores(rows: pd.DataFrame, title: str) -> Table:
    shown = printing.new_table("Case", *scores.HEADINGS, title=title)
    for row in rows.itertuples():
        shown.add_row(Text(f"{row.case}: {row.label}"), *scores.printed(row))
    return shown
