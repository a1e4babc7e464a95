"""Compiles transfers.cu, and measures every method towards one peer."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gpmbench.core.atomic import replacing
from gpmbench.core.errors import Unavailable, UserError
from gpmbench.core.results import Target
from gpmbench.core.sources import cuda_sources
from gpmbench.harness.bench import Bench, Benchmark
from gpmbench.harness.job import Job, Needed
from gpmbench.harness.measurement import describe
from gpmbench.harness.trial import Outcome
from gpmbench.harness.workload import Footprint
from gpmbench.machine.nvml import energy_counter
from gpmbench.studies.communication.channel import FEWEST, HOST, Buffers, Channel
from gpmbench.studies.communication.results import (
    INITIATORS,
    LARGEST,
    CommunicationCell,
    Curve,
    sizes_up_to,
)
from gpmbench.studies.movement.contiguous import Copies
from gpmbench.studies.movement.paths import routes
from gpmbench.studies.movement.sweep import sweep
from libgpm.host import HostLibrary
from libgpm.toolchain import Toolchain

if TYPE_CHECKING:
    from gpmbench.harness.plan import Plan

SOURCE = Path(__file__).with_name("transfers.cu")
ENERGY_SIZES = (1 << 10, 4 << 20)
NO_PEER = "It needs two GPUs that reach each other's memory, and backend=cuda."


def build_transfers(architecture: str | None, output: Path) -> None:
    """Symbolic, or a GPU's would call the emulator's functions in a process that has both."""
    flags = ("-Xlinker=-Bsymbolic",) if architecture else ()
    Toolchain(architecture, flags=flags).build_library(SOURCE, output)


class BuildTransfers(Job):
    target: Needed
    output: Path

    @classmethod
    def of(cls, plan: "Plan") -> Self:
        return cls(target=plan.target, output=plan.out / "build" / "transfers.so")

    def sources(self) -> list[Path]:
        return super().sources() + cuda_sources(SOURCE)

    def run(self) -> None:
        with replacing(self.output) as draft:
            build_transfers(Target.read(self.target).architecture, draft)


def link_gbps(bench: Bench) -> float:
    """The path `d2h_pool` of the study `movement`."""
    route = next(route for route in routes("copies", bench.size) if route.name == "d2h_pool")
    route = replace(route, sizes=(bench.size,))
    curve = sweep(bench.device, Copies(bench), route, bench.size, bench.repeats)
    return 1e-9 * bench.size / curve.transfers[0].timing.median


class MeasureCommunication(Benchmark):
    result = CommunicationCell

    transfers: Needed
    target: Needed

    @classmethod
    def of(cls, plan: "Plan", peer: str) -> Self:
        return cls.for_cell(
            plan,
            "communication",
            peer,
            sizes={"bytes": LARGEST[plan.settings.scale]},
            kernels=plan.kernels("movement/movement"),
            transfers=BuildTransfers.of(plan).output,
            target=plan.target,
        )

    def footprint(self) -> Footprint:
        return Footprint(*2 * [(2 * FEWEST + 1) * self.sizes["bytes"]])

    def measure(self, pool: Path) -> Outcome:
        bench, library = self.bench(pool), HostLibrary(self.transfers)
        if self.mode == "gpu" and not library.get("has_peer"):
            raise Unavailable(NO_PEER)
        peer, link = 1, None
        if self.mode == "host":
            peer, link = HOST, link_gbps(replace(bench, size=FEWEST * bench.size))
            bench.pool.remove("pinned")
        with energy_counter(Target.read(self.target).pci_address) as counter:
            curves = measure_methods(bench, library, peer, counter)
        if not (points := [point for curve in curves for point in curve.points]):
            raise UserError(curves[0].reason)
        failures = sum(curve.status == "failed" for curve in curves)
        details = {"curves": curves, "link_gbps": link, "failures": failures}
        return Outcome(points[-1].streamed, None, points[-1].size, "bytes", details=details)


def measure_methods(
    bench: Bench, library: HostLibrary, peer: int, counter: Callable[[], float] | None
) -> list[Curve]:
    buffers, curves = Buffers(bench.device, bench.size), []
    for method in INITIATORS:
        points = []
        try:
            for size in sizes_up_to(bench.size):
                with closing(Channel(library, bench.pool, buffers, method, peer, size)) as channel:
                    points.append(channel.measure(bench.repeats))
                    if counter and size in ENERGY_SIZES:
                        points[-1].gpu_joules = channel.joules(counter)
            curves.append(Curve(method=method, points=points))
        except Exception as error:
            curves.append(Curve(method=method, status="failed", reason=describe(error)))
    return curves
