"""Compiles the binding, or one file of kernels."""

import os
from pathlib import Path

from gpmbench.core import user_code
from gpmbench.core.atomic import replacing
from gpmbench.core.layout import STUDIES
from gpmbench.core.results import Backend, Target
from gpmbench.core.sources import binding_sources, cuda_sources
from gpmbench.harness.job import Job, Needed
from libgpm.toolchain import SOURCES, Toolchain

MANY_CORES = 8


class BuildBinding(Job):
    backend: Backend
    target: Needed
    output: Path

    def sources(self) -> list[Path]:
        return super().sources() + binding_sources(emulated=self.backend == "emulated")

    def run(self) -> None:
        cores = len(os.sched_getaffinity(0))
        with replacing(self.output) as draft:
            _toolchain(self.target).build_binding(draft, in_parts=cores >= MANY_CORES)


class BuildKernels(Job):
    source: str
    """As `Plan.kernels` takes it."""
    target: Needed
    output: Path

    def file(self) -> Path:
        if own := user_code.modules().get(self.source):
            return own.with_suffix(".cu")
        return (STUDIES if "/" in self.source else SOURCES / "workloads") / f"{self.source}.cu"

    def sources(self) -> list[Path]:
        return super().sources() + cuda_sources(self.file())

    def run(self) -> None:
        with replacing(self.output) as draft:
            _toolchain(self.target).build_kernels(self.file(), draft)


def _toolchain(target: Path) -> Toolchain:
    return Toolchain(Target.read(target).architecture, SOURCES)
