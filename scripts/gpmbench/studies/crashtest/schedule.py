"""Which tests `snakemake crashtest` runs, and how large they are."""

from gpmbench.core import user_code
from gpmbench.harness.modes import find_mode, recovering_modes
from gpmbench.harness.settings import Settings
from gpmbench.harness.workload import kernel_file, workload_names
from gpmbench.studies.crashtest import heaps, programs, queues, tables
from gpmbench.studies.crashtest.findings import CONTROL_MODE
from gpmbench.studies.crashtest.mutants.catalogue import mutants
from gpmbench.studies.crashtest.mutants.sites import path_of
from gpmbench.studies.crashtest.settings import CrashSettings
from gpmbench.studies.crashtest.subjects import KILLED, LIBRARY

CONTROLS = ("kvs", "hs")
"""A transaction and a checkpoint, to be torn under the control mode."""
QUICK = {"heap": 33, "heap_graph": 30, "hierarchical_log": 5, "conventional_log": 5}
"""Subjects whose images cost least, and how many times `crash_images` they get."""
SLOW = dict.fromkeys(("async_checkpoint", "incremental_checkpoint", "growing_checkpoint"), 2000)
SLOW |= {tables.NAME: 2000, "disk_copy": 80}
"""Those whose images each cost ten of others', and the most that they get."""


def tests(settings: Settings) -> list[str]:
    """Each as METHOD/SUBJECT/MODE, or mutants/NAME."""
    bars = [(name, mode) for name in settings.workloads for mode in recovering_modes()]
    library = [(name, mode) for name, modes in LIBRARY.items() for mode in modes]
    controls = [(name, CONTROL_MODE) for name in settings.workloads if name in CONTROLS]
    # Whoever names some workloads wants those alone.
    everything = set(workload_names()) - set(user_code.modules()) <= set(settings.workloads)
    chosen = [
        pair
        for pair in (library if everything else []) + bars + controls
        if pair[1] in settings.modes
    ]
    return [
        *(f"power-loss/{name}/{mode}" for name, mode in chosen),
        *(f"kill/{name}/{mode}" for name, mode in chosen if (name, mode) in bars or name in KILLED),
        *(f"mutants/{name}" for name in _mutants(settings, everything)),
    ]


def _mutants(settings: Settings, everything: bool) -> list[str]:
    """Of some workloads, those in their own kernels."""
    if everything and {mode for modes in LIBRARY.values() for mode in modes} <= set(settings.modes):
        if settings.replay:  # it has the mutants of the source as it was
            return sorted(
                file.stem for file in settings.replay.glob("raw/crashtest/mutants/*.json")
            )
        return list(mutants())
    kernels = set(map(kernel_file, settings.workloads)) if "gpm" in settings.modes else set()
    return [name for name, mutant in mutants().items() if path_of(mutant.file) in kernels]


def images(settings: Settings, subject: str, mode: str) -> int:
    asked = settings.section(CrashSettings).crash_images
    if mode == CONTROL_MODE:
        return 500
    if subject in programs.NAMES:
        return min(asked, programs.NAMES[subject])
    if subject in SLOW:
        return min(asked, SLOW[subject])
    return asked * QUICK.get(subject, 1)


def kill_sizes(settings: Settings, subject: str) -> dict[str, int]:
    if subject in heaps.USES:
        return heaps.KILL_SIZES
    if subject == queues.NAME:
        return queues.KILL_SIZES
    if subject == tables.NAME:
        return tables.KILL_SIZES
    if subject == "conventional_log":  # its threads take turns at three locks, across the link
        return {"cells": 1 << 10, "steps": 8}
    if subject in KILLED:
        return {"cells": 1 << 14, "steps": 8}
    return settings.sizes_of(subject, "smoke").model_dump()


def kills(settings: Settings, mode: str) -> int:
    """A mode whose kernels can be stopped at a chosen store gets two thirds, and others one."""
    asked = settings.section(CrashSettings).crash_kills
    third = max(asked // 3, 1)
    return asked - third if find_mode(mode).kernels_store else third
