"""A run's energy: the GPU's from its own counter, and the CPU's from a model."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter, sleep
from typing import NamedTuple

from gpmbench.core.errors import Unavailable
from gpmbench.machine.nvml import energy_counter
from gpmbench.studies.scheduling.costs import Step, makespan

WINDOW_SECONDS, PATIENCE_SECONDS, POLL_SECONDS = 1, 3, 0.002


class Power(NamedTuple):
    """Watts."""

    core: float
    """While it is busy."""
    gpu_idle: float
    gpu_busy: float
    """What each task or transfer adds to that."""

    def joules(self, steps: list[Step]) -> tuple[float, float]:
        """The CPU's and the GPU's."""
        gpu = self.gpu_idle * makespan(steps) + self.gpu_busy * busy_seconds(steps, on_gpu=True)
        return self.core * busy_seconds(steps, on_gpu=False), gpu


def busy_seconds(steps: list[Step], *, on_gpu: bool) -> float:
    return sum(step.end - step.start for step in steps if step.uses_gpu == on_gpu)


def gpu_watts(pci_address: str) -> float:
    """Over a second or more. The counter moves in jumps, so the window runs from one to another."""
    with energy_counter(pci_address) as counter:
        if counter is None:
            raise Unavailable("The GPU's driver does not count its energy.")
        last, began = counter(), perf_counter()
        jumps: list[tuple[float, float]] = []
        while not jumps or jumps[-1][0] - jumps[0][0] < WINDOW_SECONDS:
            if perf_counter() - began > PATIENCE_SECONDS:
                raise Unavailable("The GPU's energy counter stands still.")
            sleep(POLL_SECONDS)
            if (joules := counter()) != last:
                jumps.append((perf_counter(), last := joules))
    return (jumps[-1][1] - jumps[0][1]) / (jumps[-1][0] - jumps[0][0])


def added_watts(pci_address: str, idle: float, work: Callable[[], float]) -> float:
    """For each busy second. `work` is repeated beside the meter, and returns its busy seconds."""
    began, busy = perf_counter(), 0.0
    with ThreadPoolExecutor(1) as thread:
        meter = thread.submit(gpu_watts, pci_address)
        while not (busy and meter.done()):
            busy += work()
    return max(0, meter.result() - idle) * (perf_counter() - began) / busy
