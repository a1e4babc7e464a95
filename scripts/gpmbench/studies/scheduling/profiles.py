"""What each kind of step has lately taken, by platform and size."""

from collections import defaultdict
from statistics import median

import numpy as np

from gpmbench.core.results import Record
from gpmbench.studies.scheduling.costs import Step
from gpmbench.studies.scheduling.graph import Graph

REMEMBERED = 5
UNTRIED = 1e-9
"""The seconds of what has never run: so few that a policy tries it."""


def _key(kind: str, on_gpu: bool, size: float) -> str:
    return f"{kind} {'gpu' if on_gpu else 'cpu'} {size:.0f}"


class Profiles(Record):
    seconds: dict[str, list[float]] = {}
    """From each of the last runs: the mean on a GPU, and on cores the 90th percentile, since a run
    waits for its slowest core."""

    def lookup(self, kind: str, on_gpu: bool, size: float) -> float:
        return median(self.seconds.get(_key(kind, on_gpu, size)) or [UNTRIED])

    def observe(self, graph: Graph, measured: list[Step]) -> None:
        """A step is timed from when it could start, so its lane's delay in noticing counts."""
        found, free = defaultdict(list), dict[str, float]()
        for step in measured:
            ready = max([free.get(step.lane, 0), *(measured[need].end for need in step.needs)])
            free[step.lane] = step.end
            size = (graph.tasks if step.action == "run" else graph.data)[step.subject].size
            found[step.kind, step.uses_gpu, size].append(step.end - ready)
        for (kind, on_gpu, size), times in found.items():
            history = self.seconds.setdefault(_key(kind, on_gpu, size), [])
            history.append(float(np.mean(times) if on_gpu else np.quantile(times, 0.9)))
            del history[:-REMEMBERED]
