"""Turns raw results into a target's table, and its plot if it has one."""

from pathlib import Path

from gpmbench.jobs.entry import execute
from gpmbench.reports import figure9, speed


def report(target: str, machine: Path, cells: list[Path], directory: Path) -> None:
    if target == "speed":
        speed.write(machine, cells, directory)
    elif target == "figure9":
        figure9.write(machine, cells, directory)
    else:
        figure9.write_table(machine, cells, directory / f"{target}.tsv")


if __name__ == "__main__":
    execute(report)
