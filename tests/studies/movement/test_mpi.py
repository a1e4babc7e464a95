import multiprocessing
import time
from pathlib import Path

import psutil
import pytest

from gpmbench.core.errors import Unavailable
from gpmbench.studies.movement import mpi
from gpmbench.studies.movement.paths import routes

pytestmark = pytest.mark.slow

SMALL = 1 << 14
SCRIPTS = Path(mpi.__file__).parents[3]
needs_mpi = pytest.mark.skipif(bool(mpi.missing()), reason=mpi.INSTALL)


@pytest.fixture
def measure(emulated, shm, tmp_path, monkeypatch):
    """`fault` is code that runs in each rank, before the study's."""
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{SCRIPTS}")
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")  # the tests share their cores
    directory = shm / "a 'pool' $(x) {y}"
    directory.mkdir()

    def run(cell, cores=2, cards=(), fault=""):
        (tmp_path / "sitecustomize.py").write_text(fault)
        curves = mpi.measure(cell, directory, emulated.binding, list(cards), cores, SMALL, 1, 1)
        return {curve.path: curve for curve in curves}

    return run


def statuses(curves):
    return [curve.status for curve in curves.values()]


@needs_mpi
def test_senders_rise_as_far_as_the_cores_allow(measure):
    curves = measure("mpi_cpu", cores=4)
    assert statuses(curves) == ["ok", "ok", "ok", "unavailable", "unavailable"]
    for route in routes("mpi_cpu", SMALL)[:3]:
        assert tuple(transfer.size for transfer in curves[route.name].transfers) == route.sizes


@needs_mpi
def test_nothing_listens_beyond_loopback(measure, tmp_path):
    note_addresses = f"""import atexit, psutil
def note():
    rank = psutil.Process()
    found = rank.net_connections() + rank.parent().net_connections()
    with open({str(tmp_path / "addresses")!r}, "a") as file:
        print(*(one.laddr.ip for one in found if one.status == "LISTEN"), file=file)
atexit.register(note)
"""
    assert statuses(measure("mpi_cpu", fault=note_addresses))[0] == "ok"
    assert set((tmp_path / "addresses").read_text().split()) - {"::1"} == {"127.0.0.1"}


@needs_mpi
def test_device_addresses_are_sent_from_a_card_each(measure):
    own_card = """import os
if os.environ["CUDA_VISIBLE_DEVICES"] != "57"[int(os.environ["OMPI_COMM_WORLD_RANK"])]:
    os._exit(9)
"""
    (curve,) = measure("mpi_aware", cards="57", fault=own_card).values()
    assert curve.status == "ok", curve.reason


@needs_mpi
def test_wrong_bytes_in_one_rank_cost_one_path(measure):
    short_copy = """import os
from libgpm.device import Stream
copy = Stream.copy
if os.environ["OMPI_COMM_WORLD_RANK"] == "1":
    Stream.copy = lambda self, to, source, size: copy(self, to, source, size - (size == 512))
"""
    curves = measure("mpi_staged", fault=short_copy)
    assert statuses(curves)[:2] == ["failed", "ok"]
    assert "512 B that arrived" in curves["mpi_staged"].reason


@needs_mpi
def test_a_rank_that_raises_ends_the_rest_and_keeps_earlier_paths(measure):
    broken = """import os
from gpmbench.studies.movement import sweep
whole = sweep.sweep
def once(device, mover, route, *rest):
    if route.senders and os.environ["OMPI_COMM_WORLD_RANK"] == "1":
        raise RuntimeError("no more")
    return whole(device, mover, route, *rest)
sweep.sweep = once
"""
    curves = measure("mpi_cpu", fault=broken)
    assert statuses(curves)[:2] == ["ok", "failed"]
    assert "RuntimeError: no more" in curves["mpi_cpu_1"].reason


@needs_mpi
def test_no_rank_outlives_a_killed_job(measure, tmp_path):
    hang = f"""import os, time
from gpmbench.studies.movement import sweep
sweep.sweep = lambda *_: (open(f"{tmp_path}/{{os.getpid()}}.hangs", "w"), time.sleep(60))
"""
    job = multiprocessing.get_context("fork").Process(target=measure, args=("mpi_cpu", 2, (), hang))
    job.start()
    while len(list(tmp_path.glob("*.hangs"))) < 2:
        assert job.is_alive()
        time.sleep(0.05)
    started = psutil.Process(job.pid).children(recursive=True)
    job.kill()
    job.join()
    _, left = psutil.wait_procs(started, timeout=15)
    assert len(started) == 3
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)


@needs_mpi
@pytest.mark.parametrize(
    ("cell", "cores", "lacks"), [("mpi_aware", 2, "two GPUs"), ("mpi_cpu", 1, "two cores")]
)
def test_too_small_a_machine_is_unavailable(measure, cell, cores, lacks):
    with pytest.raises(Unavailable, match=lacks):
        measure(cell, cores, cards="0")


def test_without_mpi_the_reason_says_how_to_install_it(measure, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(mpi, "find_spec", lambda name: None)
    with pytest.raises(Unavailable, match=r"mpirun and mpi4py.*apt install openmpi-bin"):
        measure("mpi_cpu")
