"""Looks for a subject that catches the mutant which the environment has switched on."""

import os
import re
import sys
from itertools import accumulate
from pathlib import Path

from gpmbench.core.errors import Unavailable, WrongAnswer
from gpmbench.core.sources import cuda_sources
from gpmbench.harness.modes import recovering_modes
from gpmbench.harness.workload import workload_names
from gpmbench.studies.crashtest import methods, programs, queues, tables
from gpmbench.studies.crashtest.findings import Trial
from gpmbench.studies.crashtest.mutants.sites import path_of
from gpmbench.studies.crashtest.subjects import LIBRARY, find_subject
from libgpm import GpmError
from libgpm.crash.explorer import Effort

GLANCE = Effort(1, schedules=4, draws=20, exhaust_up_to=0, second_crashes=2, violations=1)
"""Enough to learn whether a subject reaches the fault, and to catch most."""
SEARCHES = [
    Effort(1, schedules=count, draws=100, exhaust_up_to=0, violations=1) for count in (12, 48)
]
FIRST_GUESSES = {
    "checkpoint": ("mixed_group", "incremental_group", "disk_group", "async_group"),
    "checkpoint|checkpoint_set|sweep|redo_log": ("unawaited_calls",),
    "checkpoint|log|region": ("cpu_flushes",),
    "checkpoint_set.*": ("paper_checkpoint",),
    "gpu_image|sweep|slots": ("checkpoint", "async_group", "mixed_group"),
    "saver|crossing|saves|save_file|link|relay|restorer": (
        "async_checkpoint",
        "incremental_checkpoint",
        "growing_checkpoint",
        "framework_streams",
    ),
    "changed_pages|increments": ("incremental_group",),
    "chunks|content_cuts": ("chunk_digests",),
    "disk_.*": ("disk_group",),
    "disk_copy|region|saves|set_file|table": ("killed_writers", "killed_on_device"),
    "pool|region|storage|table": ("directory_pool", "device_pool"),
    "heap.*|page_tables": ("heap", "side_streams"),
    "log.*|undo|device": ("hierarchical_log", "redo_log", "side_streams", "db_insert"),
    "undo_mirrored|overwrites|mirror": ("kvs",),
    "redo_log|flush": ("redo_log", "device_pool"),
    "persist|tuned|store": ("redo_log", "bfs", "db_insert"),
}
"""By the name of a mutant's file, the subjects to try before the others. It only saves time."""


def in_order(file: str, seed: int) -> list[tuple[tuple[str, str], Effort, int]]:
    """Each subject with each effort, and that effort's first seed."""
    stem = Path(file).stem
    first = [
        name for key, names in FIRST_GUESSES.items() if re.fullmatch(key, stem) for name in names
    ]
    efforts = [GLANCE, *SEARCHES]
    seeds = accumulate((effort.schedules for effort in efforts), initial=seed)
    tries = [(pair, *it) for it in zip(efforts, seeds, strict=False) for pair in candidates(file)]
    return sorted(tries, key=lambda it: (it[1] is efforts[-1], it[0][0] not in first))


def candidates(file: str) -> list[tuple[str, str]]:
    """The subjects that are built from the file."""
    library = [(name, mode) for name, modes in LIBRARY.items() for mode in modes]
    workloads = [(name, mode) for name in workload_names() for mode in recovering_modes()]
    if "/detail/kv/" in file or file.endswith("/table.cuh"):
        return [(tables.NAME, "gpm")]
    if Path(file).name.startswith("queue"):
        return [(queues.NAME, "gpm")]
    if file.startswith("cuda/workloads"):
        path = path_of(file)
        return [
            pair
            for pair in library + workloads
            if pair[0] not in programs.NAMES and path in cuda_sources(find_subject(*pair).kernels)
        ]
    if path_of(file) in set(cuda_sources(programs.SOURCE)) - set(
        cuda_sources(path_of("cuda/binding/binding.cu"))
    ):
        return [pair for pair in library if pair[0] in programs.NAMES]
    return library + workloads


def hunt(file: str, seed: int, builds: Path, pool: Path, result: Path) -> None:
    trial, reached = Trial.read(result), Path(os.environ["GPM_MUTANT_REACHED"])
    unreaching = set()
    for pair, effort, first_seed in in_order(file, seed):
        if pair in unreaching:
            continue
        reached.unlink(missing_ok=True)
        before = trial.subject, trial.mode
        trial.subject, trial.mode = pair
        trial.write(result)  # the fault may end this process
        try:
            report = methods.explore(*pair, first_seed, effort, builds, pool)
            trial.crashes += report.images
            trial.evidence = "".join(finding.message for finding in report.findings[:1])
        except Unavailable:
            pass
        except (WrongAnswer, GpmError) as error:
            if not reached.exists():
                raise
            trial.evidence = str(error)
        if trial.evidence and not reached.exists():
            raise WrongAnswer(f"{' '.join(pair)} fails without the mutant: {trial.evidence}")
        if trial.evidence:
            trial.caught = True
            trial.evidence = re.sub(rf"{re.escape(str(pool))}/\S*/", "", trial.evidence)
            return trial.write(result)
        if not reached.exists():
            unreaching.add(pair)
            trial.subject, trial.mode = before
    trial.evidence = "" if trial.subject else "no subject reaches it"
    trial.write(result)


if __name__ == "__main__":
    hunt(sys.argv[1], int(sys.argv[2]), *map(Path, sys.argv[3:]))
