"""Measures one cell of the study."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Self

from gpmbench.core.errors import Unavailable
from gpmbench.core.sources import cuda_sources
from gpmbench.core.timing import summarise
from gpmbench.harness.job import Needed, UserFile
from gpmbench.harness.measurement import Measurement
from gpmbench.harness.trial import Outcome
from gpmbench.harness.workload import Footprint
from gpmbench.machine.cupy import NO_CUPY, cupy_version
from gpmbench.studies.safe_subset.generator import HEADERS, flags, generate
from gpmbench.studies.safe_subset.language import Program
from gpmbench.studies.safe_subset.programs import read_programs
from gpmbench.studies.safe_subset.results import LIBRARIES, USER_FILE, Run, SafeSubsetCell
from gpmbench.studies.safe_subset.running import Loaded
from gpmbench.studies.safe_subset.settings import SafeSubsetSettings
from gpmbench.studies.safe_subset.variants import IN_LIBRARIES, Variants
from libgpm import Device, Pool
from libgpm.kernels import Module

if TYPE_CHECKING:
    from gpmbench.harness.plan import Plan

KERNELS = Path(__file__).with_name("kernels.py")
SIZES = {
    "smoke": {},
    "small": {"LOG_LENGTH": 23, "MATRIX": 2048, "IMAGE": 3072, "VERTICES": 1024},
    "standard": {"LOG_LENGTH": 25, "MATRIX": 4096, "IMAGE": 6144, "VERTICES": 2560},
    "paper": {"LOG_LENGTH": 27, "MATRIX": 8192, "IMAGE": 12288, "VERTICES": 4096},
}


def compile_programs(device: Device, programs: Sequence[Program], source: Path) -> Module:
    source.write_text(generate(programs))
    return Module.compile(device, source, flags(device.emulated))


class MeasureSafeSubset(Measurement):
    result = SafeSubsetCell

    file: UserFile | None
    hand: Needed | None
    cupy: str
    """Its version, or empty where it cannot run."""

    @classmethod
    def of(cls, plan: "Plan", name: str) -> Self:
        """Checks the user's file, so a bad one stops the run before its first job."""
        settings = plan.settings
        file = (
            settings.section(SafeSubsetSettings).safe_subset_kernels if name == USER_FILE else None
        )
        if file:
            read_programs(file)
        return cls.for_cell(
            plan,
            "safe_subset",
            name,
            input=file.name if file else "",
            sizes={} if file else SIZES[settings.scale],
            file=file,
            hand=None if file else plan.kernels("safe_subset/hand"),
            cupy=cupy_version(settings.backend) if name == LIBRARIES else "",
        )

    def sources(self) -> list[Path]:
        return [*super().sources(), KERNELS, *cuda_sources(*HEADERS[:2])]

    def footprint(self) -> Footprint:
        programs = self._programs()
        saved = max(4 * sum(program.buffer_sizes) for program in programs)
        return Footprint(pool=saved, gpu=max(program.static_bytes for program in programs))

    def measure(self, pool: Path) -> Outcome:
        began, runs = perf_counter(), list(self._runs(pool))
        whole = summarise([perf_counter() - began])
        used = f"CuPy {self.cupy}" if self.cupy else ""
        return Outcome(whole, None, len(runs), "runs", implementation=used, details={"runs": runs})

    def _programs(self) -> list[Program]:
        return read_programs(self.file or KERNELS, self.sizes)

    def _runs(self, pool: Path) -> Iterator[Run]:
        if self.mode == LIBRARIES and not self.cupy:
            raise Unavailable(NO_CUPY)
        device, programs = Device(self.binding), self._programs()
        hand = Module(device, self.hand) if self.hand else None

        def variants(program: Program) -> Variants:
            patience = min(self.sampling_seconds, 0.2)
            return Variants(Loaded(device, program, self.seed), self.repeats, patience)

        if hand and self.cupy:
            offered = (program for program in programs if program.name in IN_LIBRARIES)
            yield from (
                variants(one).library(hand, ("cupy", "cupyx.scipy.ndimage")) for one in offered
            )
            return
        source = self.binding.with_name(f"safe_subset_{self.mode}.cu")
        kernels = compile_programs(device, programs, source)
        for program in programs:
            yield from variants(program).generated(kernels, hand, Pool(device, pool))
