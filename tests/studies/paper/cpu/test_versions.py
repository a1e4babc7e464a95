import ctypes
import shutil

import numpy as np
import pytest
from PIL import Image

from gpmbench.core.errors import UserError, WrongAnswer
from gpmbench.core.verify import digest
from gpmbench.studies.paper.cpu.version import measure_version
from gpmbench.workloads.kvs import Kvs
from support.cases import SIZES

pytestmark = pytest.mark.slow

OURS = ["kvs", "bfs", "srad", "ps"]
STORES = ["rocksdb", "pmdk"]
ALL = [(name, "cpu") for name in OURS] + [("kvs", store) for store in STORES]
# Several windows, a third of each batch's keys repeated, and a table that ends up nearly half full.
CROWDED = {"sets": 2001, "batch": 9001, "batches": 3}


@pytest.fixture(autouse=True)
def five_threads():
    """More than a small machine has cores, and a number that divides nothing evenly."""
    openmp = ctypes.CDLL("libgomp.so.1")
    usual = openmp.omp_get_max_threads()
    openmp.omp_set_num_threads(5)
    yield
    openmp.omp_set_num_threads(usual)


def solve(version):
    version.reset()
    version.run()
    return version.read_back()


@pytest.mark.parametrize(("name", "mode"), ALL)
def test_a_version_gives_the_gpus_answer(rig, version_of, shm, name, mode):
    outcome, answer = measure_version(version_of(name, mode, rig=rig), rig.device, 1, "units")
    (shm / "gpu").mkdir()
    workload = rig.workload(name, SIZES[name])
    expected = rig.solve(workload, shm / "gpu")
    assert outcome.digest == ("" if name == "srad" else digest(expected))
    np.testing.assert_allclose(answer[0], expected[0], rtol=1e-5)
    assert outcome.items == workload.items
    assert (outcome.bytes_persisted is None) == (mode in STORES)


@pytest.mark.parametrize("name", ["bfs", "srad", "ps"])
def test_the_gpu_reads_what_the_cpu_left(emulated, version_of, shm, name):
    solve(version_of(name))
    workload = emulated.workload(name, SIZES[name])
    saved = emulated.store(workload, shm).saved()
    workload.verify(saved)
    if name == "ps":
        assert saved.arrays["done"].tolist() == list(range(1, 16))


@pytest.mark.parametrize(
    ("name", "mode", "sizes"),
    [
        *[("kvs", mode, CROWDED) for mode in ("cpu", *STORES)],
        *[("kvs", mode, {"sets": 1, "batch": 1, "batches": 1}) for mode in ("cpu", *STORES)],
        ("srad", "cpu", {"rows": 131, "columns": 1, "iterations": 2}),
        ("srad", "cpu", {"rows": 1, "columns": 2, "iterations": 1}),
        ("srad", "cpu", {"rows": 129, "columns": 67, "iterations": 4}),
        ("ps", "cpu", {"arrays": 1, "length": 4, "step": 1}),
    ],
)
def test_awkward_sizes(version_of, name, mode, sizes):
    assert solve(version_of(name, mode, sizes))[0].size


def test_a_users_graph(version_of, tmp_path):
    (graph := tmp_path / "graph.el").write_text("10 20\n20 30\n20 20\n40 10\n")
    (levels,) = solve(version_of("bfs", bfs_graph=graph, bfs_source=20))
    assert levels.tolist() == [-1, 0, 1, -1]


def test_a_users_image(version_of, tmp_path):
    grey = np.random.default_rng(1).integers(256, size=(70, 41), dtype=np.uint8)
    Image.fromarray(grey).save(tmp_path / "image.png")
    assert solve(version_of("srad", srad_image=tmp_path / "image.png"))[0].shape == grey.shape


@pytest.mark.parametrize(("name", "mode"), ALL)
def test_a_version_that_idles_after_its_warm_up_is_caught(emulated, version_of, name, mode):
    version = version_of(name, mode)
    run = version.run

    def only_commit():
        if mode == "cpu":
            version.region.commit(version.final_mark)

    version.run = lambda: (run(), setattr(version, "run", only_commit))
    with pytest.raises(WrongAnswer):
        measure_version(version, emulated.device, 1, "units")


@pytest.mark.parametrize("name", OURS)
def test_a_version_that_does_not_commit_is_caught(version_of, name):
    version = version_of(name)
    solve(version)
    version.region.commit(version.final_mark - 1)
    with pytest.raises(WrongAnswer, match="last commit"):
        version.read_back()


@pytest.mark.parametrize("mode", ["cpu", *STORES])
def test_a_store_in_which_the_first_request_wins_is_caught(version_of, mode):
    version = version_of("kvs", mode)
    version.sets = version.sets[:, ::-1].copy()
    with pytest.raises(WrongAnswer, match="values are wrong"):
        solve(version)


@pytest.mark.parametrize("name", ["bfs", "srad", "ps"])
def test_a_version_that_computes_something_else_is_caught(version_of, name):
    version = version_of(name)
    given = {"bfs": lambda v: v.graph[1], "srad": lambda v: v.original, "ps": lambda v: v.values}
    inputs = given[name](version)
    inputs[700:800] = inputs[800:900]
    with pytest.raises(WrongAnswer):
        solve(version)


def test_a_full_table_is_explained(version_of):
    version = version_of("kvs")
    version.sets["key"] = 1 + np.arange(version.items).reshape(version.sets.shape)
    with pytest.raises(UserError, match="table is full, so batch 2"):
        solve(version)


@pytest.mark.parametrize("mode", STORES)
def test_what_a_store_acknowledged_is_in_its_files_before_it_closes(version_of, shm, mode):
    """The copy is what a killed process would leave."""
    version = version_of("kvs", mode, CROWDED)
    version.reset()
    version.run()
    copy = shutil.copytree(version.path.parent, shm / "copy")
    version.path = copy / version.path.name
    assert len(version.read_back()[0]) == len(version.data["expected"])
    used = sum(file.stat().st_size for file in copy.rglob("*"))
    assert used <= Kvs.footprint(version.sizes).pool
