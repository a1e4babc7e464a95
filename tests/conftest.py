import gc
import os
import shutil
import sys
import tempfile
from pathlib import Path
from threading import Thread

import pytest
from hypothesis import settings

from libgpm import Pool, has_gpu
from support.build_ahead import build_emulator, use_ccache
from support.rig import Rig
from support.turns import turn_on_gpu

# Several tests run at once, so an idle thread must not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Nor may JAX take most of the GPU's memory as it starts.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# The tests start hundreds of Python processes, each of which would compile our modules anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
use_ccache()

SLOWEST = (
    "test_every_study",
    "provisioning/test_provisioning",
    "installed/",
    "integrations/",
    "cluster/test_slurm",
    "crash/",
    "paper_api/",
    "fuzz/",
    "pipeline/",
)

SLOW_FIXTURES = {"first_run", "frameworks", "fuzzer", "nvcc", "qemu", "slurm"}
"""A test that takes one of these is slow, with no need to say so."""

SHARED_FIXTURES = {"first_run", "frameworks"}
"""These take long to set up, so their tests share one worker."""

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Most tests need the emulator, so it is compiled while the workers collect them."""
    Thread(target=build_emulator).start()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each file stays on one worker, and so do all tests of a shared fixture. The slowest go
    first, so that no worker is left alone with one at the end."""
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
        file = item.nodeid.partition("::")[0]
        shared = SHARED_FIXTURES.intersection(item.fixturenames)
        item.add_marker(pytest.mark.xdist_group(min(shared, default=file)))
    items.sort(
        key=lambda item: [
            "first_run" not in item.fixturenames,
            *(part not in item.nodeid for part in SLOWEST),
        ]
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if not (has_gpu() and hasattr(item.config, "workerinput")):
        return (yield)
    of_all_workers = Path(item.config.option.basetemp).parent
    with turn_on_gpu(of_all_workers / "gpu.lock", alone="whole_gpu" in item.keywords):
        return (yield)


def pytest_collection_finish():
    """Or every collection of garbage would walk through all that the tests have imported."""
    gc.freeze()


@pytest.fixture(scope="module", autouse=True)
def no_files_left_mapped():
    """The emulator's record lists every mapping of the process."""
    gc.collect()


@pytest.fixture(scope="session")
def public_inputs():
    if "GPM_TEST_DATA" not in os.environ:
        pytest.skip("GPM_TEST_DATA does not name a folder of public input files")
    return Path(os.environ["GPM_TEST_DATA"]) / "inputs"


@pytest.fixture(scope="session", params=["emulated", "cuda"])
def rig(request):
    """Every test that takes this runs in the emulator, and again on the GPU if there is one."""
    if request.param == "cuda" and not has_gpu():
        pytest.skip("this machine has no GPU")
    return Rig.of(request.param)


@pytest.fixture(scope="session")
def emulated():
    return Rig.of("emulated")


@pytest.fixture
def shm():
    directory = Path(tempfile.mkdtemp(dir="/dev/shm", prefix="gpm-test-"))
    yield directory
    shutil.rmtree(directory)


@pytest.fixture
def pool(rig, shm):
    return Pool(rig.device, shm)
