"""Each variant's time to convergence, and for a fixed number of iterations under each budget."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from rich.table import Table

from gpmbench.core.results import Machine
from gpmbench.report import charts, goals, printing, raw, tsv
from gpmbench.report.interval import Interval
from gpmbench.report.summary import Summary
from gpmbench.studies.lobpcg.results import SOLVE, SWEEP, LobpcgCell

COLUMNS = {
    **dict.fromkeys(("matrix", "variant", "part"), tsv.TEXT),
    "footprint_ratio": tsv.REAL,
    **tsv.interval("seconds"),
    "iterations": tsv.COUNT,
    **dict.fromkeys(("residual", "link_share", "speedup_over_scipy", "checkpoint_share"), tsv.REAL),
    **dict.fromkeys(("checkpoints", "resumed_from", "rows", "matrix_bytes"), tsv.COUNT),
    **dict.fromkeys(("budget_bytes", "matrix_gpu_bytes", "vector_gpu_bytes"), tsv.COUNT),
    **tsv.ORIGIN,
}
VARIANTS = ("resident", "tiled", "zero-copy", "cupy", "scipy")
TITLES = {SOLVE: "To convergence", SWEEP: "A fixed number of iterations"}
NOTE = (
    "Size/budget is the matrix's bytes over the GPU memory that it may take, the vectors apart. "
    "The share of the link is the time of a plain copy of the matrix over that of a product."
)
UNAVAILABLE = {"status": "unavailable"}


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    facts = Machine.read(machine)
    read = raw.read_as(LobpcgCell, cells, facts)
    table = tsv.frame([row for cell in read for row in _rows(cell)], COLUMNS)
    scipy = table[table["variant"] == "scipy"].set_index("part")["seconds"]
    whole = table["variant"] != "resumed"
    table["speedup_over_scipy"] = (table["part"].map(scipy) / table["seconds"]).where(whole)
    charts.publish(directory / "lobpcg", table, chart(facts, table))


def _rows(cell: LobpcgCell) -> Iterator[dict[str, object]]:
    origin = cell.model_dump(include=set(tsv.ORIGIN)) | {"label": cell.mode}
    if cell.status != "ok":
        for part in [cell.mode] if cell.mode in TITLES else TITLES:
            yield origin | {"part": part, "variant": "tiled" if cell.mode == part else cell.mode}
    elif not cell.runs:
        raise raw.lacking(cell, "runs")
    for run in cell.runs:
        row = origin | run.model_dump()
        if run.budget_bytes:
            row["footprint_ratio"] = float(f"{run.matrix_bytes / run.budget_bytes:.3g}")
        yield row | (Interval.of(run.timing).columns("seconds") if run.timing else UNAVAILABLE)


def chart(machine: Machine, table: pd.DataFrame) -> "charts.Frame":
    rows = table.assign(**{name: 1e3 * table[name] for name in tsv.interval("seconds")})
    solved = rows[(rows["part"] == SOLVE) & rows["variant"].isin(VARIANTS)]
    solved = solved.sort_values("variant", key=lambda names: names.map(VARIANTS.index))
    swept = rows[rows["part"] == SWEEP]
    ratios = swept["footprint_ratio"].map("size/budget {:g}".format)
    swept = swept.assign(x=ratios.where(swept["footprint_ratio"].notna(), "no budget"))
    swept = swept.drop_duplicates(["x", "variant"])
    streamed = swept[swept["link_share"].notna()].eval("share = 100 * link_share")
    strips = sum(not part.empty for part in (solved, swept, streamed))
    meaning = "Bars are medians, with intervals."
    frame = charts.frame(machine, table, charts.colours(VARIANTS), meaning, [NOTE], strips)
    for part, x, y_axis in ((solved, "variant", "Solve, ms"), (swept, "x", "Fixed iterations, ms")):
        if not part.empty:
            frame.bars(charts.points(part, x, part["variant"], "seconds"), y_axis, "log")
    if not streamed.empty:
        shares = charts.points(streamed, "x", streamed["variant"], "share")
        frame.bars(shares, "Share of the link (%)", "linear", (80, "target"))
    return frame


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    good = rows[rows["status"] == "ok"]
    tables = [_table(part, alike) for part, alike in good.groupby("part", sort=False)]
    why_not = goals.why_not_judged(machine, rows["scale"][0])
    tables.append(goals.table(_targets(good), judged=not why_not))
    title = "LOBPCG: an eigensolver larger than the GPU"
    shown = [one for one in tables if one.rows]
    return Summary.of(title, machine, rows, rows["variant"], shown, [NOTE, why_not])


def _table(part: str, rows: pd.DataFrame) -> Table:
    first = rows.iloc[0]
    headings = ("Size/budget", "Time", "Iterations", "Residual", "Of link", "Over SciPy")
    shown = printing.new_table("Variant", *headings, title=f"{TITLES[part]}: {first.rows:,} rows")
    for row in rows.itertuples():
        resumed = "" if pd.isna(row.resumed_from) else f"{row.resumed_from} to "
        shown.add_row(
            row.variant,
            printing.published(row.footprint_ratio),
            printing.duration(row.seconds),
            f"{resumed}{row.iterations}",
            f"{row.residual:.1e}",
            printing.measured(row, 100 * row.link_share, "%"),
            printing.measured(row, row.speedup_over_scipy, "x"),
        )
    return shown


def _targets(rows: pd.DataFrame) -> Iterator[goals.Goal]:
    quarter = rows.query("part == @SWEEP and variant == 'tiled' and footprint_ratio == 4")
    for row in quarter.itertuples():
        yield goals.Goal("Share of the link at size/budget 4 (%)", 100 * row.link_share, 80)
        used = 100 * row.matrix_gpu_bytes / row.budget_bytes
        yield goals.Goal("Its GPU memory, of the budget (%)", used, 100, at_most=True)
    solved = rows[rows["part"] == SOLVE].set_index("variant")
    if {"resident", "cupy"} <= set(solved.index):
        ratio = solved["seconds"]["cupy"] / solved["seconds"]["resident"]
        yield goals.Goal("Speedup of the resident solve over CuPy's", ratio, 1)
    if solved["checkpoints"].sum():
        share = 100 * solved["checkpoint_share"].max()
        yield goals.Goal("Time of a solve in checkpoints (%)", share, 2, at_most=True)
