"""Finds a phrase in a page, whatever its line breaks and old values, and brings it up to date."""

import re
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from docs.figures.fields import FIELD, NUMBER, PATTERNS, shown

_UNITS = r"[kMGT]i?B/s|M(?:\s\w+)?/s|[GT]FLOP/s|[nuµm]?s|seconds?|min|minutes?|hours?|times|m?J|W"
_QUANTITY = re.compile(rf"(?<![\w.^]){NUMBER}(?:\s?%|[x\u00d7](?!\w)|\s+(?:{_UNITS})\b)")
_OUTPUT = re.compile(r"(?s)```text\n.*?```")
"""What a tutorial's commands print, which the tutorials' own tests check."""


class Finding(NamedTuple):
    """A phrase that is true only while a condition holds."""

    words: str
    holds: object


Phrases = Iterable[str | Finding]
PAGES: dict[str, Callable[[], Phrases]] = {}


def page(name: str) -> Callable[[Callable[[], Phrases]], Callable[[], Phrases]]:
    return lambda declare: PAGES.setdefault(name, declare)


class Review(NamedTuple):
    text: str
    """The page with the record's figures."""
    outdated: list[str]
    """The figures in which that differs from the page."""
    problems: list[str]
    """What rewriting figures cannot mend."""


def review(text: str, declare: Callable[[], Phrases], not_measured: Collection[str]) -> Review:
    outdated, problems, fields = [], [], {}
    try:
        for phrase in declare():
            words, holds = phrase if isinstance(phrase, Finding) else (phrase, True)
            if not holds:
                problems.append(f"the record overturns: {_line(shown(words))}")
            matches = list(_pattern(words).finditer(text))
            if len(matches) != 1:
                problems.append(f"found {len(matches)} times, not once: {_line(shown(words))}")
                continue
            (match,), values = matches, [value for _, value in FIELD.findall(words)]
            if list(map(_line, match.groups())) != list(map(_line, values)):
                outdated.append(f"{_line(match[0])}\n    should be: {_line(shown(words))}")
            fields |= {match.span(group): value for group, value in enumerate(values, 1)}
    except (AttributeError, FileNotFoundError, LookupError, ValueError) as error:
        where = traceback.extract_tb(error.__traceback__)[1]
        problems.append(f"{error!r}, at {where.filename}:{where.lineno}")
    else:
        problems += _unaccounted(text, fields, not_measured)
    for (start, end), value in sorted(fields.items(), reverse=True):
        if _line(text[start:end]) != _line(value):
            text = text[:start] + value + text[end:]
    return Review(text, outdated, problems)


def _line(text: str) -> str:
    return " ".join(text.split())


def _pattern(phrase: str) -> re.Pattern[str]:
    """Each field is a group. `...` stands for any words within a paragraph or a table's cell."""
    first, *rest = FIELD.split(phrase)
    pattern = r"(?<!\w)" + _literal(first)
    for kind, after in zip(rest[::3], rest[2::3], strict=True):
        pattern += f"({PATTERNS[kind]}){_literal(after)}"
    compiled = re.compile(pattern)
    own = compiled.match(shown(phrase))
    if not own or list(own.groups()) != rest[1::3]:
        raise ValueError(f"A field needs more words after it: {shown(phrase)}")
    return compiled


def _literal(words: str) -> str:
    pieces = (r"\s+".join(map(re.escape, re.split(r"\s+", it))) for it in words.split("..."))
    return PATTERNS["text"].join(pieces)


def _unaccounted(
    text: str, fields: Iterable[tuple[int, int]], not_measured: Collection[str]
) -> Iterator[str]:
    spans = [*fields, *(output.span() for output in _OUTPUT.finditer(text))]
    for match in _QUANTITY.finditer(text):
        quantity, at = _line(match[0]), match.start()
        if quantity not in not_measured and not any(start <= at < end for start, end in spans):
            line = 1 + text.count("\n", 0, at)
            yield f"{quantity}, on line {line}, is in no field and not in not_measured.py"
