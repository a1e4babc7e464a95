"""Turns raw results into a target's table, and its plot if it has one."""

from pathlib import Path

from gpmbench.jobs.entry import execute
from gpmbench.reports import crashtest, figure9, speed, table5

WRITERS = {
    "crashtest": crashtest.write,
    "figure9": figure9.write,
    "speed": speed.write,
    "table5": table5.write,
}


def report(target: str, machine: Path, cells: list[Path], directory: Path) -> None:
    if target in WRITERS:
        WRITERS[target](machine, cells, directory)
    else:
        figure9.write_table(machine, cells, directory / f"{target}.tsv")


if __name__ == "__main__":
    execute(report)
