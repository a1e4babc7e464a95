"""What each target reads and writes in this run."""

from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from gpmbench.core.errors import UserError
from gpmbench.core.results import Machine
from gpmbench.harness.plan import Plan
from gpmbench.harness.settings import Settings, all_modes
from gpmbench.harness.study import CellNames, Report, studies
from gpmbench.pipeline.jobs.report import WriteHtml, WriteReport
from gpmbench.pipeline.jobs.show import Show
from gpmbench.report import one_workload, page, paper
from gpmbench.report.raw import recorded_runs

HTML_TARGET = "paper"
"""The study whose target ends with the HTML report. Its sections come first."""


def _of_workload(name: str) -> Report:
    def cells(settings: Settings) -> CellNames:
        unasked = settings.modes == all_modes()
        modes = paper.FIGURE9.chosen(settings.modes) if unasked else settings.modes
        return [(name, mode) for mode in modes]

    return Report(cells, plotted=False)


class Targets:
    def __init__(self, plan: Plan, asked: Callable[[], Collection[str]] = tuple) -> None:
        """`asked` gives the targets on the command line, once the workflow has been read."""
        self._plan, self._settings, self._asked = plan, plan.settings, asked
        self.directory = plan.out / "reports"
        self.html = self.directory / "report.html"
        self.reports: dict[str, Report] = {}
        self.modules: dict[str, str] = {}
        self.groups: dict[str, list[str]] = {}
        self._appendices = [name for study in studies().values() for name in study.appendices]
        for name, study in sorted(studies().items(), key=lambda item: item[0] != HTML_TARGET):
            self.reports |= study.reports
            self.modules |= {r: f"gpmbench.studies.{name}.reports.{r}" for r in study.reports}
            groups = {name: list(study.reports), **study.groups}
            self.groups |= {group: list(parts) for group, parts in groups.items()}
        for name in self._settings.sizes:
            self.reports[name], self.modules[name] = _of_workload(name), one_workload.__name__
        self.names = list(dict.fromkeys([*self.reports, *self.groups]))

    @cached_property
    def in_html(self) -> list[str]:
        """The targets that the HTML report takes in."""
        joining = [name for name, study in studies().items() if study.joins_html]
        begun = [name for name in joining if any(self._plan.results.glob(f"raw/{name}/**/*.json"))]
        others = [name for name in joining if name in begun or name in self._asked()]
        return [HTML_TARGET, *self._appendices, *others]

    def parts(self, target: str) -> list[str]:
        """The target's reports, less those that the settings or a recording leave no cell for."""
        parts, replay = self.groups.get(target, [target]), self._settings.replay
        if not any(self.reports[part].cells(self._settings) for part in parts):
            raise UserError(
                f"{target} has nothing to run for these workloads and modes.\nChoose more of them."
            )
        if not (parts := [part for part in parts if self.cells(part)]):
            raise UserError(
                f"{replay} has no results for {target} with these settings.\n"
                "Choose workloads and modes that it has under raw/, or replay another run."
            )
        return parts

    def cells(self, report: str) -> list[Path]:
        names = self.reports[report].cells(self._settings)
        if runs := self._other_runs(report):
            return [cell for run in runs for cell in _require_recorded(run, names)]
        cells = [self._plan.cell(*name) for name in names]
        cells = [cell for cell in cells if not self._settings.replay or cell.exists()]
        optional = self.reports[report].optional
        for name in optional(self._settings) if optional else []:
            if (cell := self._plan.cell(*name)).is_file() or name in self._measured:
                cells.append(cell)
        return cells

    @cached_property
    def _measured(self) -> set[tuple[str, str]]:
        """The cells that this run measures if they are missing."""
        targets = [*self._asked(), *(self.in_html if HTML_TARGET in self._asked() else [])]
        parts = {part for target in targets for part in self.groups.get(target, [target])}
        reports = [] if self._settings.replay else [self.reports.get(part) for part in parts]
        return {name for report in reports if report for name in report.cells(self._settings)}

    def _other_runs(self, report: str) -> list[Path]:
        recordings = self.reports[report].recordings
        return recordings(self._settings) if recordings else []

    def machine(self, report: str) -> Path:
        runs = self._other_runs(report)
        return runs[0] / "machine.json" if runs else self._plan.machine

    def results(self, report: str) -> list[Path]:
        """Its rule's inputs. Another run's are none, or one that is also `out` could be redone."""
        return [] if self._other_runs(report) else [self._plan.machine, *self.cells(report)]

    def results_of(self, target: str) -> list[Path]:
        return [result for part in self.parts(target) for result in self.results(part)]

    def files(self, report: str) -> list[Path]:
        """Its table first."""
        suffixes = ("tsv", "png", "pdf") if self.reports[report].plotted else ("tsv",)
        return [self.directory / f"{report}.{suffix}" for suffix in suffixes]

    def files_of(self, *targets: str) -> list[Path]:
        return [file for one in targets for part in self.parts(one) for file in self.files(part)]

    def written_by(self, target: str) -> list[Path]:
        return self.files_of(target) + ([self.html] if target == HTML_TARGET else [])

    def shown(self, target: str) -> Path:
        return self.directory / f".{target}.shown"

    def sections(self, files: Collection[str]) -> list[page.Source]:
        """Of an HTML report that has the files of these names: the verdicts first."""
        order = sorted(self.reports, key=lambda name: (name != "claims", name in self._appendices))
        return [
            page.Source(self.modules[name], table, caption)
            for name in order
            if (caption := self.reports[name].caption)
            and (table := self.files(name)[0]).name in files
        ]

    def html_job(self) -> WriteHtml:
        sections = self.sections([file.name for file in self.files_of(*self.in_html)])
        return WriteHtml(machine=self._plan.machine, sections=sections, output=self.html)

    def report_job(self, report: str) -> WriteReport:
        options = self._settings.model_dump(mode="json", include={*self.reports[report].options})
        cells, runs = self.cells(report), self._other_runs(report)
        return WriteReport(
            module=self.modules[report],
            machine=self.machine(report),
            cells=cells,
            recordings=[*(run / "machine.json" for run in runs), *cells] if runs else [],
            options={"name": report} if report in self._settings.sizes else options,
            output=self.files(report)[0],
        )

    def show_job(self, target: str, **files: Any) -> Show:
        parts = self.parts(target)
        own = [part for part in parts if not self.reports[part].recordings]
        names = [name for part in own for name in self.reports[part].cells(self._settings)]
        return Show(
            target=target,
            machine=self.machine(parts[0]),
            tables=[(self.modules[part], self.files(part)[0]) for part in parts],
            written=self.written_by(target),
            left_out=[part for part in self.groups.get(target, []) if part not in parts],
            recordings=[run for run in recorded_runs() if _recorded(run, names)],
            **files,
        )


def _recorded(run: Path, names: CellNames) -> list[Path]:
    cells = (run / "raw" / first / f"{second}.json" for first, second in names)
    return [cell for cell in cells if cell.is_file()]


def _require_recorded(run: Path, names: CellNames) -> list[Path]:
    way_out = "Point compare= at results directories, such as those in results/reference."
    if not (run / "machine.json").is_file():
        raise UserError(f"{run} is not a recorded run: it has no machine.json.\n{way_out}")
    Machine.read(run / "machine.json")
    if not (found := _recorded(run, names)):
        raise UserError(f"{run} has no results for these workloads and modes.\n{way_out}")
    return found
