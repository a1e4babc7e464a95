"""What is crashed: a workload with the store under it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gpmbench.harness.modes import open_store
from gpmbench.harness.modes.direct import UndoLogged
from gpmbench.harness.modes.mode import Opener
from gpmbench.harness.workload import Workload, find_workload, kernel_file
from gpmbench.studies.crashtest import heaps, programs, queues, tables
from gpmbench.studies.crashtest.library import KERNELS, Buffers, Cells
from gpmbench.studies.crashtest.states import (
    NAME,
    AsyncSaves,
    DiskCopies,
    GroupSaves,
    GrowingSaves,
    IncrementalSaves,
    Parts,
)

LIBRARY = {
    "hierarchical_log": ("gpm",),
    "conventional_log": ("gpm",),
    "redo_log": ("cap-tuned",),
    "checkpoint": ("gpm", "cap-tuned"),
    "async_checkpoint": ("cap-tuned",),
    "async_group": ("cap-tuned",),
    "growing_checkpoint": ("cap-tuned",),
    "disk_copy": ("cap-tuned",),
    "incremental_checkpoint": ("gpm",),
    **dict.fromkeys([tables.NAME, queues.NAME, *heaps.USES, *programs.NAMES], ("gpm",)),
}
"""The library's own subjects, and their modes."""
KILLED = [name for name in LIBRARY if name not in programs.NAMES]
"""The others are programs that only the emulator's record can interrupt."""
LONG = {"cells": 4200, "steps": 3}
"""A checkpoint that crosses the link in more parts than there are streams for it."""


@dataclass(frozen=True)
class Subject:
    name: str
    mode: str
    workload: type[Workload[Any]] | type[heaps.HeapUse] | type[queues.QueueUse]
    kernels: Path
    open: Opener
    cases: list[dict[str, int]]
    """Sizes small enough for thousands of recoveries. Schedules take them in turn."""
    lost: tuple[str, ...] = ()
    """The files that no power cut leaves."""


def find_subject(name: str, mode: str) -> Subject:
    opener: Opener = partial(open_store, mode)
    if name not in LIBRARY:
        workload = find_workload(name)
        return Subject(name, mode, workload, kernel_file(name), opener, [workload.crash_sizes])
    if name in heaps.USES:
        return Subject(name, mode, heaps.USES[name], heaps.KERNELS, opener, heaps.CASES)
    if name == queues.NAME:
        return Subject(name, mode, queues.QueueUse, queues.KERNELS, opener, queues.CASES)
    if name == tables.NAME:
        return Subject(name, mode, tables.Batches, KERNELS, tables.TableBatches, tables.CASES)
    # The first is small enough to exhaust, and the last outlasts the log's cycle of generations.
    cases = [{"cells": 2, "steps": 3}, {"cells": 70, "steps": 4}, {"cells": 5, "steps": 70}]
    if name == "checkpoint":
        cases[2] = {"cells": 2100, "steps": 3}  # more than one block's worth
        return Subject(name, mode, Buffers, KERNELS, opener, cases)
    if name == "disk_copy":  # its images are few, so all of them are taken
        return Subject(
            name,
            mode,
            Buffers,
            KERNELS,
            DiskCopies,
            [{"cells": 2, "steps": 40}],
            (NAME, f"{NAME}.run"),
        )
    if name == "async_checkpoint":
        return Subject(name, mode, Buffers, KERNELS, AsyncSaves, [*cases[:2], LONG])
    if name == "async_group":
        return Subject(name, mode, Buffers, KERNELS, GroupSaves, [*cases[:2], LONG])
    if name == "growing_checkpoint":
        return Subject(name, mode, Buffers, KERNELS, GrowingSaves, cases[:1])
    if name == "incremental_checkpoint":  # a life's first two saves are whole
        cases = [{"cells": 9, "steps": 9}, {"cells": 1700, "steps": 9}]
        return Subject(name, mode, Parts, KERNELS, IncrementalSaves, cases)
    if name == "hierarchical_log":
        opener = partial(UndoLogged, through_mirror=False)
    if name == "conventional_log":
        opener = partial(UndoLogged, through_mirror=False, partitions=3)
    return Subject(name, mode, Cells, KERNELS, opener, cases)
