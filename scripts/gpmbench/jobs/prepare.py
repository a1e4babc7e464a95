"""Reads or generates a workload's inputs, and computes its reference answer."""

from pathlib import Path
from typing import Any

from gpmbench import prepared
from gpmbench.jobs.entry import execute
from gpmbench.workload import Problem, find_workload


def prepare(
    workload: str, sizes: dict[str, int], seed: int, options: dict[str, Any], output: Path
) -> None:
    kind = find_workload(workload)
    prepared.save(kind.prepare(Problem(kind.sizes_schema(**sizes), seed, options)), output)


if __name__ == "__main__":
    execute(prepare)
