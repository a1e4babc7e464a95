"""Times one workload's recovery, each sample in a new process."""

import json
import signal
import sys
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Self

from gpmbench.core import child
from gpmbench.core.errors import UserError
from gpmbench.core.timing import summarise, take_samples
from gpmbench.harness.measurement import Measurement
from gpmbench.harness.specs import WorkloadSpec
from gpmbench.harness.trial import Outcome
from gpmbench.harness.workload import Footprint
from gpmbench.studies.paper import restart

if TYPE_CHECKING:
    from gpmbench.harness.plan import Plan


class MeasureRecovery(Measurement):
    spec: WorkloadSpec

    @classmethod
    def of(cls, plan: "Plan", workload: str) -> Self:
        spec = plan.workload(workload)
        return cls.for_cell(plan, "table5", workload, mode="gpm", spec=spec, **spec.cell_fields())

    def footprint(self) -> Footprint:
        return self.spec.footprint()

    def title(self) -> str:
        return f"{self.label} recovery"

    def measure(self, pool: Path) -> Outcome:
        implementation, _ = self._restart(pool, crashed=False)
        samples: list[dict[str, float]] = []

        def take() -> float:
            samples.append(self._restart(pool, crashed=True)[1])
            return samples[-1].pop("recovery")

        timing = take_samples(take, self.repeats, self.sampling_seconds)
        phases = {name: summarise([times[name] for times in samples]) for name in samples[0]}
        return Outcome(timing, 0, 1, "recoveries", phases=phases, implementation=implementation)

    def _restart(self, pool: Path, crashed: bool) -> tuple[str, dict[str, float]]:
        given = restart.Restart(
            spec=self.spec, binding=self.binding, pool=pool, crashed=crashed, started=monotonic()
        )
        done = child.run([sys.executable, "-m", restart.__name__, given.model_dump_json()])
        if done.returncode != -signal.SIGKILL or not done.stdout.endswith("}\n"):
            cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
            raise UserError(f"A restarted process failed: {cause}")
        *_, implementation, times = done.stdout.splitlines()
        return implementation, json.loads(times)
