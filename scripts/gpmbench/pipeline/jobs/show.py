"""Prints a target's tables. It fails if a cell did, after the reports are safely written."""

import shlex
from pathlib import Path

from gpmbench.core.errors import UserError
from gpmbench.core.layout import WORKFLOW
from gpmbench.core.results import Machine
from gpmbench.harness.job import Job
from gpmbench.report import printing, tsv
from gpmbench.report.summary import summarise

MOST_LISTED = 6


def real_name(path: Path) -> Path:
    path = path.resolve()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def replay_command(target: str, run: Path) -> str:
    """A bare `snakemake` finds the workflow only from its directory."""
    if Path.cwd() == WORKFLOW:
        return f"snakemake {target} --config replay={shlex.quote(str(real_name(run)))}"
    return f"gpmbench {target} --config replay={shlex.quote(run.name)}"


def _list_files(written: list[Path]) -> None:
    if len(written) > MOST_LISTED:
        print(f"\nTables and plots are in {real_name(written[0].parent)}")
        written = [file for file in written if file.suffix == ".html"]
    if written:
        print("\nWritten:", *map(real_name, written), sep="\n  ")


class Show(Job):
    target: str
    machine: Path
    tables: list[tuple[str, Path]]
    """Each with its report's module."""
    written: list[Path]
    left_out: list[str]
    recordings: list[Path]
    """The recorded GPU runs that have results for this target."""
    output: Path | None = None
    joined: Path | None = None
    """Where to write all the tables as one."""

    def sources(self) -> list[Path]:
        return []  # it runs whenever a report has changed

    def run(self) -> None:
        if self.left_out:
            print(f"\nLeft out, since this run has no cell of theirs: {', '.join(self.left_out)}")
        summaries = [summarise(module, self.machine, table) for module, table in self.tables]
        printing.show(summaries)
        if self.joined:
            tsv.join([table for _, table in self.tables], self.joined)
        _list_files([self.joined] if self.joined else self.written)
        for run in self.recordings if Machine.read(self.machine).backend == "emulated" else []:
            print(f"For a recorded GPU run:\n  {replay_command(self.target, run)}")
        print(flush=True)
        for summary in summaries:
            if not summary.passed:
                raise UserError(summary.failure)
        if self.output:
            self.output.touch()
