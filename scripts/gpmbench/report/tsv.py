"""Tab-separated tables: one header row, one observation a line, and empty for no value."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from gpmbench.core.atomic import replacing
from gpmbench.core.errors import UserError

Columns = Mapping[str, str]
"""The pandas type of each column, in order."""

TEXT, REAL, COUNT = "object", "float64", "Int64"
DIGITS = 9

ORIGIN = dict.fromkeys(
    ("status", "backend", "durability", "label", "scale", "input", "implementation", "reason"), TEXT
)
"""The fields of its cell that a row carries."""

_FORMULA = r"(?='*[=+\-@])"
"""Where a spreadsheet would see a formula. A quote written there makes it text; `read` drops it."""
_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def one_line(text: str) -> str:
    """Without the tabs, line ends and control codes that would upset a table or a terminal."""
    return _BREAKS.sub(" ", text).strip()


def interval(name: str) -> Columns:
    return dict.fromkeys((name, f"{name}_low", f"{name}_high"), REAL)


def frame(rows: list[dict[str, object]], columns: Columns) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=list(columns)).astype(columns)
    for name, dtype in columns.items():
        if dtype == TEXT:
            table[name] = table[name].fillna("").map(one_line)
    return table


def write(table: pd.DataFrame, path: Path, digits: int = DIGITS) -> None:
    _write(table.replace(f"^{_FORMULA}", "'", regex=True), path, digits)


def _write(table: pd.DataFrame, path: Path, digits: int = DIGITS) -> None:
    with replacing(path) as draft:
        table.to_csv(draft, sep="\t", index=False, float_format=f"%.{digits}g", lineterminator="\n")


def join(tables: Sequence[Path], path: Path) -> None:
    """One after another, under one header."""
    parts = (pd.read_csv(table, sep="\t", dtype=str, keep_default_na=False) for table in tables)
    _write(pd.concat(parts), path)


def read(path: Path, columns: Columns) -> pd.DataFrame:
    way_out = "Delete it if it exists, and build the report again."
    try:
        table = pd.read_csv(
            path,
            sep="\t",
            usecols=list(columns),
            dtype=dict(columns),
            keep_default_na=False,
            na_values={name: [""] for name, dtype in columns.items() if dtype != TEXT},
        )
    except OSError as error:
        raise UserError(f"Cannot read the table {path}: {error.strerror}.\n{way_out}") from error
    except (TypeError, ValueError) as error:
        raise UserError(f"The table {path} is damaged ({error}).\n{way_out}") from error
    if table.empty or (table["status"] == "").any():
        raise UserError(f"The table {path} is cut short.\n{way_out}")
    return table.replace(f"^'{_FORMULA}", "", regex=True)
