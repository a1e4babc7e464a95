"""Each bar of Figure 9 against its floor: the modelled time of only moving its bytes."""

import math
from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from gpmbench.core.results import Cell, Machine
from gpmbench.harness.modes import find_mode
from gpmbench.harness.state import Appends
from gpmbench.report import charts, printing, raw, speedups, tsv
from gpmbench.report.interval import Interval, rate
from gpmbench.report.summary import Summary
from gpmbench.studies.movement.paths import MODE_PATHS
from gpmbench.studies.movement.reports.measured import Study
from gpmbench.workloads.bfs import AHEAD

COLUMNS = {
    **dict.fromkeys(("workload", "mode", "path"), tsv.TEXT),
    **dict.fromkeys(("bytes_persisted", "steps"), tsv.COUNT),
    **tsv.interval("seconds"),
    "modelled_floor_seconds": tsv.REAL,
    **tsv.interval("modelled_share"),
    "kind": tsv.TEXT,
    **tsv.ORIGIN,
}
NOTE = (
    "A floor is modelled: steps x (latency + bytes of a step / bandwidth) on the mode's path, with "
    "no computing. The share is the floor over the measured time; the model's error can take it "
    "past 100%."
)


def merges_steps(mode: str) -> bool:
    return getattr(find_mode(mode).stores.get(Appends), "merges_steps", False)


def steps(cell: Cell) -> int:
    """The commits of one sample, each of which must follow the one before."""
    if cell.item_unit == "levels" and merges_steps(cell.mode):
        return math.ceil(raw.count(cell, "items") / AHEAD)
    if cell.item_unit in ("checkpoints", "levels", "iterations"):
        return raw.count(cell, "items")
    if {"arrays", "step"} <= set(cell.sizes):
        return math.ceil(cell.sizes["arrays"] / cell.sizes["step"])
    return cell.sizes.get("batches") or cell.sizes.get("transactions", 1)


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    study = Study(machine, cells)
    bars = speedups.in_order(study.others, list(MODE_PATHS))
    table = tsv.frame([_row(study, cell) for cell in bars], COLUMNS)
    rows = charts.points(table, "label", table["mode"], "modelled_share")
    rows[["value", "low", "high"]] *= 100
    colours = charts.colours(list(table["mode"].unique()))
    meaning = "Whiskers are the measured time's interval."
    chart = charts.frame(study.machine, table, colours, meaning, [NOTE])
    chart.bars(charts.by_kind(rows), "Modelled floor, % of the time", "linear")
    charts.publish(directory / "movement_floors", table, chart)


def _row(study: Study, cell: Cell) -> dict[str, object]:
    path = study.results[MODE_PATHS[cell.mode]]
    row = cell.model_dump(include=set(COLUMNS)) | {"path": path.route.name}
    if not cell.timing:
        return row
    row |= Interval.of(cell.timing).columns("seconds") | {"steps": (count := steps(cell))}
    if not path.ok:
        reason = f"There is no model of {path.route.name}. {path.curve.reason}"
        return row | {"status": "unavailable", "reason": reason}
    if not raw.share_machine(cell, path.cell):
        reason = f"The path {path.route.name} was measured on another machine."
        return row | {"status": "unavailable", "reason": reason}
    floor = count * path.fit.seconds(raw.count(cell, "bytes_persisted") / count)
    share = rate(floor, cell.timing).columns("modelled_share")
    return row | share | {"modelled_floor_seconds": floor}


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    modes = list(rows["mode"].unique())
    shown = printing.new_table("Workload", *modes)
    for label, own in rows.groupby("label", sort=False):
        texts = {
            row.mode: printing.status_text(row.status)
            if row.status != "ok"
            else Text(f"{printing.duration(row.modelled_floor_seconds)} {row.modelled_share:4.0%}")
            for row in own.itertuples()
        }
        shown.add_row(Text(label), *(texts.get(mode, "-") for mode in modes))
    title = "Figure 9: each bar's modelled floor, and its share of that floor"
    return Summary.of(title, machine, rows, rows["label"] + " " + rows["mode"], [shown], [NOTE])
