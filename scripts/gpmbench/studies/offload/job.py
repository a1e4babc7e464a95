"""Sweeps one application's size. Its work is imported late, since its libraries load slowly."""

from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

from gpmbench.core.errors import Unavailable
from gpmbench.core.results import Target
from gpmbench.core.sources import cuda_sources
from gpmbench.core.timing import summarise
from gpmbench.harness.job import Needed
from gpmbench.harness.measurement import Measurement
from gpmbench.harness.trial import Outcome
from gpmbench.studies.offload.results import OffloadCell
from gpmbench.studies.offload.settings import OffloadSettings
from gpmbench.studies.scheduling.profiles import Profiles
from gpmbench.studies.scheduling.runtime import EXECUTOR, Runtime, build
from libgpm import Device, Pool

if TYPE_CHECKING:
    from gpmbench.harness.plan import Plan

STAGES = Path(__file__).with_name("stages.cu")
SWEEPS = {
    "bezier": [64, 128, 256, 512, 1024, 2048],
    "canny": [32, 64, 128, 256, 512, 1024],
    "digits": [1, 4, 16, 64, 256, 1024],
}
"""Each size has four times the work of the one before. The scale `smoke` takes the first two."""
FEWEST_GPU_SAMPLES = 5


class MeasureOffload(Measurement):
    result = OffloadCell

    target: Needed
    sweep: list[int]
    core_watts: float
    profiles: Path
    """The file in which they outlive the job."""

    @classmethod
    def of(cls, plan: "Plan", app: str) -> Self:
        return cls.for_cell(
            plan,
            "offload",
            app,
            target=plan.target,
            sweep=SWEEPS[app][: 2 if plan.settings.scale == "smoke" else None],
            core_watts=plan.settings.section(OffloadSettings).offload_core_watts,
            profiles=plan.out / "profiles" / f"{app}.json",
        )

    def sources(self) -> list[Path]:
        return [*super().sources(), *cuda_sources(EXECUTOR, STAGES)]

    def measure(self, pool: Path) -> Outcome:
        from gpmbench.studies.offload import energy
        from gpmbench.studies.offload.apps import APPS, App
        from gpmbench.studies.offload.measuring import SAMPLE_SECONDS, Contest

        began, target, device = perf_counter(), Target.read(self.target), Device(self.binding)
        builds, opened = self.target.parent / "tasks", Pool(device, pool)
        executor, stages = (build(file, target.architecture, builds) for file in (EXECUTOR, STAGES))
        profiles = Profiles.read(self.profiles) if self.profiles.exists() else Profiles()
        repeats = self.repeats if device.emulated else max(self.repeats, FEWEST_GPU_SAMPLES)
        found: dict[str, Any] = {"points": []}

        def power(contest: Contest) -> energy.Power | None:
            if device.emulated:  # whose GPU is one more core
                return energy.Power(self.core_watts, 0, self.core_watts)
            try:
                idle = found.get("gpu_idle_watts") or energy.gpu_watts(target.pci_address)
                found["gpu_idle_watts"] = idle
                busy = energy.added_watts(target.pci_address, idle, contest.gpu_work)
            except Unavailable as error:
                found["no_energy"] = str(error)
                return None
            return energy.Power(self.core_watts, idle, busy)

        for size in self.sweep:
            APPS[self.mode](app := App(stages), size, self.seed)
            runtime = Runtime(device, executor, opened, f"size-{size}", app.graph, app.inputs)
            contest = Contest(app, runtime, profiles, 0 if device.emulated else SAMPLE_SECONDS)
            watts = None if "no_energy" in found else power(contest)
            found["points"] += contest.points(size, repeats, watts)
            profiles.write(self.profiles)
        whole = summarise([perf_counter() - began])
        return Outcome(whole, None, len(found["points"]), "points", details=found)
