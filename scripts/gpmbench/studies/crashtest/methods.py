"""Runs one method on one subject, from its names."""

import gc
from contextlib import nullcontext
from pathlib import Path

from gpmbench.core import locks
from gpmbench.core.builds import Builds
from gpmbench.core.errors import UserError
from gpmbench.machine import pools
from gpmbench.machine.scratch import scratch
from gpmbench.studies.crashtest import programs
from gpmbench.studies.crashtest.findings import Findings, Violation
from gpmbench.studies.crashtest.kill import HOOK, Killer
from gpmbench.studies.crashtest.power_loss import InProcess
from gpmbench.studies.crashtest.subjects import find_subject
from libgpm.crash import Finding, Report
from libgpm.crash.explorer import Effort, Explorer
from libgpm.toolchain import Toolchain


def explore(subject: str, mode: str, seed: int, effort: Effort, builds: Path, pool: Path) -> Report:
    built = Builds(Toolchain(None), builds)
    gc.collect()  # the emulator's record lists every file that is still mapped
    # Its crash images are files, and it never touches the pool's own medium.
    with scratch(pools.SHM if pools.is_devdax(pool) else pool) as directory:
        if subject in programs.NAMES:
            program = programs.program(subject, built, directory)
            report = Explorer(program, effort).explore(seed)
            for failure in program.failed_runs[: not report.findings]:
                report.violations += 1
                report.findings.append(Finding(failure, seed))
            return report
        return Explorer(InProcess(find_subject(subject, mode), built, directory), effort).explore(
            seed
        )


def power_loss(
    subject: str, mode: str, seed: int, count: int, builds: Path, pool: Path, *, brief: bool = False
) -> Findings:
    """Takes schedules from `seed` on until there have been `count` distinct images.

    A `brief` test ends at its first violation.
    """
    effort = Effort(count, violations=1) if brief else Effort(count)
    report = explore(subject, mode, seed, effort, builds, pool)
    if report.images < count and not report.violations:
        raise UserError(
            f"{subject} has only {report.images} distinct crash images, not {count}.\n"
            "Ask for fewer, or raise the workload's crash_sizes."
        )
    findings = Findings(
        subject=subject,
        mode=mode,
        method="power-loss",
        backend="emulated",
        crashes=report.images,
        during_recovery=report.during_recovery,
        schedules=report.schedules,
        exhausted=report.exhausted,
        violations=report.violations,
    )
    for first in report.findings[:1]:
        findings.first = Violation(
            seed=first.seed,
            message=first.message,
            stores=first.describe(),
            arguments=["power-loss", subject, mode, "--seed", str(first.seed)],
        )
    return findings


def kill(
    subject: str,
    mode: str,
    sizes: dict[str, int],
    architecture: str | None,
    seed: int,
    count: int,
    builds: Path,
    pool: Path,
) -> Findings:
    hooked = Builds(Toolchain(architecture), builds, prelude=HOOK)
    with scratch(pool) as directory:
        killer = Killer(find_subject(subject, mode), sizes, hooked, directory)
        with (
            locks.held(locks.kill_lock(), waiting_for="another kill test on the GPU")
            if architecture
            else nullcontext()
        ):
            return killer.run(architecture, seed, count)
