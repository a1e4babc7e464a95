"""Runs one subject's crash test, or one mutant's. A violation is a result, not a failed job."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gpmbench.core.errors import Unavailable
from gpmbench.core.provenance import commit
from gpmbench.core.results import Backend, Target
from gpmbench.core.sources import binding_sources, cuda_sources, python_sources, workload_sources
from gpmbench.harness.job import Job, ModeName, Needed
from gpmbench.harness.workload import workload_names
from gpmbench.machine.cuda_driver import Driver
from gpmbench.studies.crashtest import methods, programs, schedule
from gpmbench.studies.crashtest.findings import Findings, Method
from gpmbench.studies.crashtest.kill import HOOK
from gpmbench.studies.crashtest.mutants.trial import try_mutant
from gpmbench.studies.crashtest.subjects import LIBRARY, find_subject

if TYPE_CHECKING:
    from gpmbench.harness.plan import Plan


@cache
def _of_all_subjects() -> list[Path]:
    """Any of them may be the one that catches a mutant."""
    names = [name for name in [*LIBRARY, *workload_names()] if name not in programs.NAMES]
    kernels = cuda_sources(*(find_subject(name, "gpm").kernels for name in names))
    own = [file for name in workload_names() for file in workload_sources(name)]
    hunt = python_sources("gpmbench.studies.crashtest.mutants.hunt")
    return sorted({*binding_sources(emulated=True), *programs.sources(), *kernels, *own, *hunt})


class CrashJob(Job):
    """It builds what it needs itself: the emulator even on a GPU host, kernels with the hook that
    stops them, and mutated copies."""

    subject: str
    mode: ModeName
    seed: int
    builds: Path
    pool: Path
    output: Path

    @classmethod
    def for_test(cls, plan: "Plan", test: str, subject: str, mode: str, **fields: Any) -> Self:
        return cls(
            subject=subject,
            mode=mode,
            seed=plan.settings.seed,
            builds=plan.out / "build" / "crash",
            pool=plan.storage.pool,
            output=plan.cell("crashtest", test),
            **fields,
        )

    def sources(self) -> list[Path]:
        if self.subject in programs.NAMES:
            return super().sources() + programs.sources()
        kernels = cuda_sources(find_subject(self.subject, "gpm").kernels, HOOK)
        own = [] if self.subject in LIBRARY else workload_sources(self.subject)
        return super().sources() + binding_sources(emulated=True) + kernels + own

    def record(self, method: Method, backend: Backend, test: Callable[[], Findings]) -> None:
        try:
            findings = test()
        except Unavailable as error:
            findings = Findings(
                subject=self.subject,
                mode=self.mode,
                method=method,
                backend=backend,
                unavailable=str(error),
            )
        findings.commit = commit()
        if backend == "cuda":  # only now, since a process that has started CUDA cannot fork
            findings.gpu_id = Driver().uuid()
        findings.write(self.output)
        counts = f"{findings.crashes} crashes, {findings.violations} bad"
        print(
            f"{self.subject} {self.mode} {method}: {findings.unavailable or counts}",
            file=sys.stderr,
        )


class PowerLoss(CrashJob):
    count: int

    @classmethod
    def of(cls, plan: "Plan", subject: str, mode: str) -> Self:
        count = schedule.images(plan.settings, subject, mode)
        return cls.for_test(plan, f"power-loss/{subject}/{mode}", subject, mode, count=count)

    def run(self) -> None:
        options = (self.seed, self.count, self.builds.resolve(), self.pool)
        self.record(
            "power-loss", "emulated", lambda: methods.power_loss(self.subject, self.mode, *options)
        )


class Kill(CrashJob):
    environment = {"OMP_NUM_THREADS": "1"}

    count: int
    sizes: dict[str, int]
    machine: Needed
    target: Needed

    @classmethod
    def of(cls, plan: "Plan", subject: str, mode: str) -> Self:
        return cls.for_test(
            plan,
            f"kill/{subject}/{mode}",
            subject,
            mode,
            count=schedule.kills(plan.settings, mode),
            sizes=schedule.kill_sizes(plan.settings, subject),
            machine=plan.machine,
            target=plan.target,
        )

    def run(self) -> None:
        architecture = Target.read(self.target).architecture
        options = (self.seed, self.count, self.builds.resolve(), self.pool)
        subject = (self.subject, self.mode, self.sizes, architecture)
        self.record(
            "kill", "cuda" if architecture else "emulated", lambda: methods.kill(*subject, *options)
        )


class TryMutant(CrashJob):
    name: str

    @classmethod
    def of(cls, plan: "Plan", name: str) -> Self:
        return cls.for_test(plan, f"mutants/{name}", "", "gpm", name=name)

    def sources(self) -> list[Path]:
        return Job.sources(self) + _of_all_subjects()

    def run(self) -> None:
        builds = self.builds.resolve()
        trial = try_mutant(name=self.name, seed=self.seed, builds=builds, pool=self.pool)
        trial.commit = commit()
        trial.write(self.output)
        fate = "caught" if trial.caught else "excused" if trial.excuse else "MISSED"
        print(f"mutant {trial.mutant}: {fate}", file=sys.stderr)
