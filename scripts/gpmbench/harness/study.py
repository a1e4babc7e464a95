"""What a study is. docs/gpmbench/adding-a-study.md says how to add one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path

from gpmbench.core.layout import STUDIES
from gpmbench.harness.settings import Section, Settings

CellNames = list[tuple[str, str]]
"""Each stands for raw/FIRST/SECOND.json."""


@dataclass(frozen=True)
class Report:
    """A table, and usually a plot. Its module is reports/NAME.py in the study's folder, and has
    `write(machine, cells, directory, **options)` and `summary(machine, table)`."""

    cells: Callable[[Settings], CellNames]
    """The results that it reads. Its target measures those that are missing."""
    caption: str = ""
    """With one, it has a section in the HTML report."""
    plotted: bool = True
    options: tuple[str, ...] = ()
    """The settings that its module's `write` takes."""
    recordings: Callable[[Settings], list[Path]] | None = None
    """Other runs' directories to take its cells from. Then it measures nothing."""
    optional: Callable[[Settings], CellNames] | None = None
    """Results that it reads too, if they exist or the same run measures them anyway."""


@dataclass(frozen=True)
class Study:
    summary: str
    """One line for `gpmbench --help`."""
    reports: Mapping[str, Report]
    """Each is a target. So is the study's name, which builds them all in this order."""
    settings: type[Section] | None = None
    """Its own keys in config.yaml."""
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Targets that build some of its reports. One may replace the study's own."""
    joins_html: bool = True
    """Whether the HTML report takes it in, once raw/NAME has results."""
    appendices: Sequence[str] = ()
    """Reports that the HTML report always ends with."""
    reserved: Sequence[str] = ()
    """Names besides its targets' that a user's workload cannot have."""


@cache
def studies() -> dict[str, Study]:
    """The `STUDY` in each folder's study.py, by the folder's name."""
    names = sorted(file.parent.name for file in STUDIES.glob("*/study.py"))
    return {name: import_module(f"gpmbench.studies.{name}.study").STUDY for name in names}


def workload_cells(
    settings: Settings, modes: Iterable[str], only: Iterable[str] | None = None
) -> CellNames:
    """Each chosen workload, or `only` some of them, in each of the modes."""
    modes, only = list(modes), list(only or settings.workloads)
    return [(name, mode) for name in settings.workloads if name in only for mode in modes]
