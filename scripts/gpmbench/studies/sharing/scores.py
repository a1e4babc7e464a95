"""From the raw runs to what the reports share: a row for each case and way of sharing."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from rich.text import Text

from gpmbench.core.errors import UserError
from gpmbench.core.results import Cell, Machine
from gpmbench.report import charts, printing, tsv
from gpmbench.report.interval import Interval, rate
from gpmbench.studies.sharing.results import Case, PairsCell, Run, Sharing

R = TypeVar("R", bound=Cell)

SCORES = ("p1", "p2", "weighted_speedup", "fairness", "throughput")
HEADINGS = ("p1", "p2", "Weighted", "Fairness", "Rounds/s")
SCORE_COLUMNS = {name: kind for score in SCORES for name, kind in tsv.interval(score).items()}
COLUMNS = {
    **dict.fromkeys(("file", "case", "exec1", "exec2", "sharing"), tsv.TEXT),
    **SCORE_COLUMNS,
    **dict.fromkeys(("rate1", "rate2", "solo_rate1", "solo_rate2", "window_seconds"), tsv.REAL),
    **dict.fromkeys(("unit1", "unit2", "keyword1", "keyword2", "device_name"), tsv.TEXT),
    **tsv.ORIGIN,
}
NAMES = {"alone": "alone", "time-sliced": "time-sliced", "mps": "MPS"}
COLOURS = dict(zip(("time-sliced", "MPS"), charts.PALETTE[2:], strict=False))
MEANING = (
    "p is a tenant's rate while sharing over its rate alone. Weighted speedup is p1 + p2, and "
    "fairness the smaller p over the larger."
)


def read(kind: type[R], path: Path, machine: Machine) -> R:
    record = kind.read(path)
    if record.backend != machine.backend:
        raise UserError(
            f"{path} is from backend={record.backend}, but the run's machine.json says "
            f"backend={machine.backend}.\nDelete it and run its job again."
        )
    return record


def origin(cell: Cell) -> dict[str, object]:
    return cell.model_dump(include={"backend", "durability", "scale", "input"})


def find(study: PairsCell, tenants: tuple[str, ...], sharing: Sharing) -> Run:
    for run in study.runs:
        if (run.tenants, run.sharing) == (tenants, sharing):
            return run
    return Run(tenants=tenants, sharing=sharing, status="failed", reason="It was not recorded.")


def table(study: PairsCell) -> pd.DataFrame:
    return tsv.frame([row for case in study.cases for row in _rows(study, case)], COLUMNS)


def _rows(study: PairsCell, case: Case) -> Iterator[dict[str, object]]:
    """A case that asks for neither way of sharing has one row, of its rates alone."""
    alone = [find(study, (name,), "alone") for name in case.tenants]
    common = origin(study) | {"file": case.file, "case": case.name, "device_name": case.device}
    common["label"] = " and ".join(case.tenants)
    for side, name, keyword, run in zip("12", case.tenants, case.keywords, alone, strict=True):
        common |= {f"exec{side}": name, f"keyword{side}": keyword}
        for share in run.shares:
            common[f"solo_rate{side}"] = share.items / share.timing.median
            common[f"unit{side}"] = f"{share.unit}/s"
    for sharing in case.sharings or ("alone",):
        runs = [*alone, find(study, case.tenants, sharing)] if case.sharings else alone
        gap = next((run for run in runs if run.status != "ok"), runs[-1])
        row = common | {"sharing": sharing, "status": gap.status, "reason": gap.reason}
        yield row | (_scores(*runs) if case.sharings and gap.status == "ok" else {})


def _scores(first: Run, second: Run, shared: Run) -> dict[str, object]:
    assert shared.window
    row: dict[str, object] = {"window_seconds": shared.window[1] - shared.window[0]}
    p1, p2 = (
        Interval.of(alone.shares[0].timing).over(Interval.of(share.timing))
        for alone, share in zip((first, second), shared.shares, strict=True)
    )
    rounds = [rate(1, share.timing) for share in shared.shares]
    values = (p1, p2, _sum(p1, p2), _fairness(p1.over(p2)), _sum(*rounds))
    for name, value in zip(SCORES, values, strict=True):
        row |= value.columns(name)
    for side, share in zip("12", shared.shares, strict=True):
        row[f"rate{side}"] = share.items / share.timing.median
    if levels := {share.durability for share in shared.shares} - {""}:
        row["durability"] = "process" if "process" in levels else levels.pop()
    return row


def _sum(first: Interval, second: Interval) -> Interval:
    return Interval(*(a + b for a, b in zip(first, second, strict=True)))


def _fairness(ratio: Interval) -> Interval:
    value, *ends = (min(number, 1 / number) for number in ratio)
    return Interval(value, min(ends), 1 if ratio.low <= 1 <= ratio.high else max(ends))


def first_modes(rows: pd.DataFrame) -> pd.Series:
    """The mode in which each case's first tenant persists, or empty."""
    return rows["exec1"].map(lambda program: program.partition(":")[2])


def drawn(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a bar. If no case shares the GPU, each is a marked gap."""
    rows = table[table["sharing"] != "alone"]
    return table.assign(sharing="time-sliced", status="not asked for") if rows.empty else rows


def printed(row: Any) -> list[Text]:
    """The scores under `HEADINGS`, or only why the row has none."""
    values = [printing.measured(row, getattr(row, score)) for score in SCORES]
    return values if row.status == "ok" else values[:1]
