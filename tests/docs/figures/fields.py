"""The parts of a phrase that come from the record. Each is its text, between invisible marks."""

import math
import re
from collections.abc import Iterable

NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
PATTERNS = {
    "number": rf"-?{NUMBER}(?:\s+to\s+-?{NUMBER})?",
    "text": r"(?:(?!\n\n)[^|])*?",
    "rows": r"\|.*(?:\n\|.*)*",
}
"""What the old value of each kind of field looks like."""
FIELD = re.compile(r"(?s)\x02(\w+):(.*?)\x03")


def shown(phrase: str) -> str:
    return FIELD.sub(r"\2", phrase)


def _field(kind: str, value: str) -> str:
    return f"\x02{kind}:{shown(value)}\x03"


def number(value: float, digits: int = 2) -> str:
    """To so many significant digits, but with all those before the point."""
    if not math.isfinite(value):
        raise ValueError("The record has no such value")
    size = math.floor(math.log10(abs(float(f"{value:.{digits}g}")))) if value else digits
    return _field("number", f"{value:,.{max(digits - 1 - size, 0)}f}")


def count(value: float) -> str:
    return _field("number", f"{int(value):,}")


def percent(share: float, digits: int = 2) -> str:
    return number(100 * share, digits) + "%"


def span(values: Iterable[float], digits: int = 2) -> str:
    """Such as "1.3 to 1.7", or one number if both ends round to it."""
    low, *_ = ordered = [number(value, digits) for value in sorted(values)]
    return low if low == ordered[-1] else _field("number", f"{low} to {ordered[-1]}")


def text(words: str) -> str:
    """Its phrase needs words before and after it."""
    return _field("text", words)


def names(items: Iterable[str]) -> str:
    *first, last = list(items) or ["none"]
    return text(f"{', '.join(first)} and {last}" if first else last)


def size(amount: float) -> str:
    power = int(math.log2(amount)) // 10
    return text(f"{amount / 1024**power:g} {('bytes', 'KiB', 'MiB', 'GiB')[power]}")


def duration(seconds: float) -> str:
    return text(f"{seconds:.0f} s" if seconds < 100 else f"{number(seconds / 60)} minutes")


def goal(words: str, met: object) -> str:
    return text(words if met else f"{words}: missed")


def row(*cells: str) -> str:
    """A table's row, which may be a phrase by itself."""
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)


def table(header: str, rows: Iterable[Iterable[str]]) -> str:
    """The phrase of a table whose rows are all generated."""
    rule = "|---" * (header.count("|") - 1) + "|"
    return f"{header}\n{rule}\n" + _field("rows", "\n".join(row(*cells) for cells in rows))
