import pytest

from gpmbench.core.errors import Unavailable, UserError
from gpmbench.core.layout import STUDIES
from gpmbench.harness.bench import Bench
from gpmbench.studies.movement import sweep
from gpmbench.studies.movement.job import MOVERS, outcome
from gpmbench.studies.movement.paths import CELLS, LARGEST, routes
from gpmbench.studies.movement.results import Curve
from libgpm.device import Stream

pytestmark = pytest.mark.slow

SMALL = 1 << 14


@pytest.fixture
def bench(rig, pool, tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "PASSES", 1)
    kernels = rig.kernels(STUDIES / "movement/movement.cu")
    return Bench(rig.device, kernels, pool, SMALL, 1, 1, tmp_path)


def measure(bench, cell):
    curves = sweep.sweep_each(bench.device, MOVERS[cell](bench), routes(cell, SMALL), SMALL, 1)
    return {curve.path: curve for curve in curves}


def having(status, curves):
    return {name for name, curve in curves.items() if curve.status == status}


def test_the_sweep_is_from_4_bytes_to_256_mib():
    every = [route for cell in CELLS for route in routes(cell, LARGEST["standard"])]
    assert len({route.name for route in every}) == len(every)
    contiguous = [r for r in every if r.family and not r.senders and not r.span_bytes]
    assert {route.sizes for route in contiguous} == {tuple(2**n for n in range(2, 29))}


@pytest.mark.parametrize("cell", MOVERS)
def test_every_path_is_timed_at_every_size(bench, cell):
    curves = measure(bench, cell)
    for route in routes(cell, SMALL):
        curve = curves[route.name]
        if route.senders and bench.device.emulated:
            assert (curve.status, curve.transfers) == ("unavailable", [])
        else:
            assert curve.status == "ok", curve.reason
            assert tuple(transfer.size for transfer in curve.transfers) == route.sizes
    assert not list(bench.disk.iterdir())


def test_streams_fill_their_own_parts(bench, monkeypatch):
    monkeypatch.setattr(bench.device, "emulated", False)  # they run there, one after another
    assert having("ok", measure(bench, "copies")) >= {"streams_1", "streams_16"}


@pytest.mark.parametrize("error", [-4, 4])
def test_a_copy_of_the_wrong_length_fails_every_path(bench, monkeypatch, error):
    copy = Stream.copy

    def inexact(self, to, source, size):
        copy(self, to, source, size + error * (size == 256))

    monkeypatch.setattr(Stream, "copy", inexact)
    curves = measure(bench, "copies")
    exact = {"fsync", "fsync_disk"} if error > 0 else set()  # they write only what was asked for
    swept = {name for name in curves if not name.startswith(("streams", "idle"))}
    assert having("failed", curves) & swept == swept - exact


@pytest.mark.parametrize(
    ("cell", "kernel", "spoilt"),
    [
        ("kernels", "copy", ("load", "store", "kernel_dma")),
        ("scattered", "scatter", "scatter"),
        ("scattered", "gather", "gather"),
        ("scattered", "transact_direct", "gpm"),
        ("scattered", "transact_packed", "tuned"),
    ],
)
def test_a_kernel_that_does_half_fails_its_paths_alone(bench, monkeypatch, cell, kernel, spoilt):
    prepare = bench.kernels.prepare

    def lazy(name, *arguments):
        arguments, count = list(arguments), -2 if cell == "kernels" else -3
        if name.startswith(kernel) and arguments[count] == 32:
            arguments[count] = 16
        return prepare(name, *arguments)

    monkeypatch.setattr(bench.kernels, "prepare", lazy)
    curves = measure(bench, cell)
    assert having("failed", curves) == {name for name in curves if name.startswith(spoilt)}
    assert all(curves[name].reason.startswith("Wrong answer") for name in having("failed", curves))


def test_a_missing_disk_costs_one_path_and_is_retried(bench):
    bench.disk.rmdir()
    curves = measure(bench, "copies")
    assert having("failed", curves) == {"fsync_disk"}
    assert outcome(list(curves.values())).details["failures"] == 1
    assert outcome([curves["flush"]]).details["failures"] == 0


def test_a_cell_without_a_measurement_is_not_ok():
    gap = Curve(path="a", status="unavailable", reason="lacking")
    with pytest.raises(Unavailable, match="lacking"):
        outcome([gap])
    with pytest.raises(UserError, match="broken"):
        outcome([gap, Curve(path="b", status="failed", reason="broken")])
