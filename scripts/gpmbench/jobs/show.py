"""Prints a target's table. It fails if a cell did, after the reports are safely written."""

import shlex
from pathlib import Path

from gpmbench.errors import UserError
from gpmbench.jobs.entry import execute
from gpmbench.reports import crashtest, table5
from gpmbench.reports.terminal import show_figure9, show_speed
from gpmbench.results import Machine

RECORDED = Path(__file__).resolve().parents[3] / "results" / "reference"
PRINTERS = {"crashtest": crashtest.show, "speed": show_speed, "table5": table5.show}


def real_name(path: Path) -> Path:
    path = path.resolve()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def show(target: str, machine: Path, reports: list[Path], output: Path) -> None:
    verified = PRINTERS.get(target, show_figure9)(machine, reports[0])
    print("\nWritten:", *map(real_name, reports), sep="\n  ")
    if Machine.read(machine).backend == "emulated":
        for run in sorted(RECORDED.glob("*/machine.json")):
            where = shlex.quote(str(real_name(run.parent)))
            print(f"For a recorded GPU run:\n  snakemake {target} --config replay={where}")
    print(flush=True)
    if not verified and target == "crashtest":
        raise UserError("The crash test failed. The lines above say where, and how to repeat it.")
    if not verified:
        raise UserError(
            "Some cells are not verified; the table above gives the reasons.\n"
            "The other results are kept, and the same command retries only those cells."
        )
    output.touch()


if __name__ == "__main__":
    execute(show)
