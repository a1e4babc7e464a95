"""Facts about the GPU that need no context on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pynvml

from gpmbench.core.errors import UserError


@contextmanager
def nvml() -> Iterator[Any]:
    try:
        pynvml.nvmlInit()
        yield pynvml
        pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        raise UserError(
            f"NVIDIA's management library failed: {error}.\n"
            "Check that `nvidia-smi` works, or use backend=emulated."
        ) from error


@contextmanager
def energy_counter(pci_address: str) -> Iterator[Callable[[], float] | None]:
    """It gives a card's joules so far. None with no card, or where the driver has no count."""
    if not pci_address:
        yield None
        return
    with nvml() as library:
        card = library.nvmlDeviceGetHandleByPciBusId(pci_address)
        try:
            library.nvmlDeviceGetTotalEnergyConsumption(card)
        except pynvml.NVMLError:
            yield None
        else:
            yield lambda: library.nvmlDeviceGetTotalEnergyConsumption(card) / 1e3


def processes(library: Any, pci_address: str) -> dict[int, int | None] | None:
    """Those on a card, with their bytes where that is known. None if the driver does not say."""
    card = library.nvmlDeviceGetHandleByPciBusId(pci_address)
    try:
        found = library.nvmlDeviceGetComputeRunningProcesses(card)
        found += library.nvmlDeviceGetGraphicsRunningProcesses(card)
    except pynvml.NVMLError:  # as under WSL, and for a MIG card's ordinary users
        return None
    return {process.pid: process.usedGpuMemory for process in found}
