"""Reads the record. A figure that it lacks, or whose measurement failed, is an error."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

ROOT = Path(__file__).parents[3]
RECORD = ROOT / "results/reference/h200"


@cache
def report(name: str) -> pd.DataFrame:
    """All of reports/NAME.tsv, whatever the status of its rows."""
    return pd.read_csv(RECORD / f"reports/{name}.tsv", sep="\t")


def rows(name: str, **wanted: object) -> pd.DataFrame:
    """Those with these values in these columns. A list means any of its values."""
    found = report(name)
    for column, values in wanted.items():
        found = found[found[column].isin(values if isinstance(values, list) else [values])]
    if found.empty or (found["status"] != "ok").any():
        raise LookupError(f"{name}.tsv lacks verified rows with {wanted}")
    return found


def one(name: str, **wanted: object) -> Any:
    found = rows(name, **wanted)
    if len(found) > 1:
        raise LookupError(f"{name}.tsv has {len(found)} rows with {wanted}")
    return found.iloc[0]


def grid(name: str, index: str, columns: str, values: str, **wanted: object) -> pd.DataFrame:
    """One column of the wanted rows, laid out by two others, in the table's order."""
    found = rows(name, **wanted)
    laid = found.pivot(index=index, columns=columns, values=values).loc[found[index].unique()]
    if laid.isna().any(axis=None):
        raise LookupError(f"{name}.tsv lacks {values} for some {index} and {columns}")
    return laid


@cache
def metric(name: str) -> Any:
    return one("speed", metric=name)


def speed(name: str) -> float:
    return float(metric(name).value)


@cache
def document(path: str) -> Any:
    """A JSON file, such as a raw cell."""
    return json.loads((RECORD / path).read_text())


def cards(*patterns: str) -> set[str]:
    """The GPUs that the cells matching these patterns name."""
    paths = (path for it in patterns for path in RECORD.glob(f"raw/{it}.json"))
    return {card for path in paths if (card := document(str(path)).get("gpu_id"))}


def need_one_card(pattern: str) -> None:
    if len(cards(pattern)) > 1:
        raise ValueError(f"The page compares raw/{pattern}.json, which come from several machines")


def runs() -> pd.DataFrame:
    return pd.read_csv(RECORD / "runs.tsv", sep="\t", dtype=str).fillna("")


def wall_time(start: str) -> float:
    """The seconds of the one run whose description starts so."""
    (seconds,) = (run.seconds for run in runs().itertuples() if run.run.startswith(start))
    return float(seconds)
