"""A measurement with kernels of its own and one buffer, whose size follows the scale."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpmbench.core.results import Timing
from gpmbench.core.timing import Stopwatch, measure
from gpmbench.core.verify import digest, require_equal
from gpmbench.harness.generated import Integers, sample
from gpmbench.harness.job import Needed
from gpmbench.harness.measurement import Measurement
from gpmbench.harness.workload import Footprint
from libgpm import Device, DeviceArray, Pool
from libgpm.kernels import Module

BYTES = {"smoke": 1 << 20, "small": 256 << 20, "standard": 1 << 30, "paper": 1 << 30}


@dataclass(frozen=True)
class Bench:
    device: Device
    kernels: Module
    pool: Pool
    size: int
    seed: int
    repeats: int
    disk: Path = Path()
    sampling_seconds: float = 0

    def time(self, sample: Callable[[Stopwatch], None], share: float = 1) -> Timing:
        """A cell with many timings gives each a `share` of the time for further samples."""
        return measure(self.device, self.repeats, sample, share * self.sampling_seconds)

    def words(self) -> DeviceArray:
        return self.device.empty(self.size // 4, np.uint32)

    def refill(self, array: DeviceArray, turn: int) -> str:
        """New contents for each sample. Returns their digest.

        The kernels must include common/random.cuh.
        """
        source = Integers(self.seed, turn, bits=31)
        source.fill(self.kernels, array)
        values, checked = array.get(), sample(array.size, 1 << 12, self.seed)
        require_equal("the input", values[checked], source.at(checked))
        return digest([values])


def footprint(size: int) -> Footprint:
    """Of a buffer that is checkpointed: two copies."""
    return Footprint(pool=2 * size, gpu=2 * size)


class Benchmark(Measurement):
    """The buffer's size is `sizes["bytes"]`."""

    kernels: Needed
    disk: Path = Path()
    """A directory on the disk, for one that measures it."""

    def footprint(self) -> Footprint:
        return footprint(self.sizes["bytes"])

    def bench(self, pool: Path) -> Bench:
        device = Device(self.binding)
        opened = (device, Module(device, self.kernels), Pool(device, pool))
        return Bench(
            *opened, self.sizes["bytes"], self.seed, self.repeats, self.disk, self.sampling_seconds
        )
