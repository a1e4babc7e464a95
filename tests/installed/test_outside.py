"""Workloads from a user's directory, in a checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpmbench.core import user_code
from gpmbench.core.errors import UserError
from gpmbench.harness.modes import MODES
from gpmbench.harness.trial import run_trial
from gpmbench.harness.workload import kernel_file
from gpmbench.pipeline.jobs.build import BuildKernels
from gpmbench.pipeline.jobs.measure import MeasureWorkload
from gpmbench.pipeline.targets import Targets
from gpmbench.studies.crashtest import methods
from libgpm.toolchain import Toolchain
from pipeline.project import AWKWARD, ROOT
from support.nvcc import find_nvcc
from support.plans import plan_for, source_names
from support.rig import BUILDS

pytestmark = pytest.mark.slow

DIRECTORIES = {
    "logistic": ROOT / "examples/workload",
    "transfers": ROOT / "examples/transactional_workload",
    "counters": Path(__file__).parent / "counters",
}


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(user_code.VARIABLE, "[]")  # so that later tests do not inherit ours
    monkeypatch.setattr(sys, "path", [*sys.path])
    every = list(DIRECTORIES.values())
    return lambda **settings: plan_for(**{"workload_dirs": every} | settings)


@pytest.mark.parametrize("name", DIRECTORIES)
def test_it_runs_in_every_mode(plan, rig, shm, name):
    sizes = plan().settings.sizes_of(name).model_dump()
    workload, digests = rig.workload(name, sizes, source=kernel_file(name)), set()
    for mode in MODES:
        (shm / mode).mkdir()
        digests.add(run_trial(workload, rig.store(workload, shm / mode, mode), repeats=1).digest)
    assert len(digests) == 1


@pytest.mark.parametrize("name", DIRECTORIES)
def test_it_is_in_the_reports(plan, name):
    made = plan()
    for report, cell in {
        "figure9": (name, "cap-tuned"),
        "figure10": (name, "gpm-ndp"),
        "table5": ("table5", name),
        "crashtest": ("crashtest", f"kill/{name}/gpm"),
    }.items():
        assert cell in Targets(made).reports[report].cells(made.settings)


def test_it_is_crashed_and_a_violation_can_be_repeated(plan, shm):
    plan()
    findings = methods.power_loss("transfers", "gpm", 1, 50, BUILDS, shm)
    assert findings.crashes >= 50
    assert findings.first is None
    kill = [sys.executable, "-m", "gpmbench.crash", "kill", "logistic", "gpm", "--count=2"]
    kill += ["--sizes=maps=5000,rounds=12", f"--pool={shm}"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "scripts")}
    assert "2 crashes, 0 violations" in subprocess.check_output(kill, text=True, env=environment)

    torn = methods.power_loss("counters", "cap-mm", 1, 1, BUILDS, shm).first
    del environment[user_code.VARIABLE]
    again = subprocess.run(torn.command(), shell=True, capture_output=True, env=environment)
    assert torn.message in again.stdout.decode()


def test_its_code_is_its_own_files(plan):
    made = plan()
    names = source_names(
        MeasureWorkload.of(made, "counters", "gpm"),
        BuildKernels(source="counters", target=made.target, output="counters"),
    )
    assert {"counters.py", "counters_stride.py", "counters.cu", "stride.cuh", "undo.cuh"} <= names
    assert "logistic.py" not in names
    beside_them = MeasureWorkload.of(made, "blk", "gpm").dependencies()
    assert MeasureWorkload.of(plan(workload_dirs=[]), "blk", "gpm").dependencies() == beside_them


def test_a_setting_overrides_one_of_its_sizes(plan):
    sizes = plan(sizes={"logistic": {"smoke": {"maps": "7"}}}).settings.sizes_of("logistic")
    assert (sizes.maps, sizes.rounds) == (7, 12)


def test_a_bad_size_in_the_setting_is_not_blamed_on_its_file(plan):
    with pytest.raises(UserError, match=r"^sizes.logistic.smoke.maps=\['1', '2'\] cannot be used"):
        plan(sizes={"logistic": {"smoke": {"maps": ["1", "2"]}}})


def test_a_replay_is_offered_only_where_it_has_results(plan):
    targets = Targets(plan())
    assert [run.name for run in targets.show_job("bfs").recordings] == ["h200"]
    assert targets.show_job("logistic").recordings == []


@pytest.mark.parametrize("name", DIRECTORIES)
def test_nvcc_compiles_it_from_any_path(tmp_path, monkeypatch, name):
    find_nvcc()
    monkeypatch.chdir(tmp_path)
    home = shutil.copytree(DIRECTORIES[name], tmp_path / AWKWARD)
    Toolchain("sm_90").build_kernels(home / f"{name}.cu", tmp_path / "cubin")
    assert {file.name for file in tmp_path.iterdir()} == {AWKWARD, "cubin"}


@pytest.mark.parametrize(
    ("suffix", "right", "wrong", "message"),
    [
        ("py", "WORKLOAD =", "workload =", "assign a subclass .* to WORKLOAD"),
        ("py", "def reset", "def rest", "does not define reset"),
        ("py", "label =", "name =", "should set label"),
        ("py", "label =", "kind = 'fast'; label =", "kind should be one of"),
        ("py", "label =", "settings = ('seed',); label =", "only the built-in"),
        ("py", "    @classmethod\n", "", "footprint should be a @classmethod"),
        ("py", "ONE = ", "ONE = = ", r"logistic.py, line \d+: SyntaxError"),
        ("py", "import numpy", "import nmupy", r"line \d+: ModuleNotFoundError"),
        ("py", "gpu=4 * sizes.maps", "gpu=sizes.mops", r"line \d+: AttributeError"),
        ("py", '"maps": 300', '"maps": 0', "crash_sizes.maps: input should be greater"),
        ("py", "interval: PositiveInt", "interval: float", "interval should be an integer"),
        ("yaml", "smoke:", "smoky:", "no sizes for scale=smoke"),
        ("yaml", "maps: 20000, ", "", "logistic.yaml .* smoke.maps: field required"),
        ("yaml", "}", "", "should be YAML"),
    ],
)
def test_a_mistake_is_explained(plan, tmp_path, suffix, right, wrong, message):
    file = shutil.copytree(DIRECTORIES["logistic"], tmp_path / "own") / f"logistic.{suffix}"
    file.write_text(file.read_text().replace(right, wrong, 1))
    with pytest.raises(UserError, match=message):
        plan(workload_dirs="own")


@pytest.mark.parametrize(
    ("name", "suffixes", "message"),
    [
        ("scan", ("py", "yaml"), "scan lacks scan.cu"),
        ("scan", ("py",), "not a directory with a NAME.py"),
        ("My-scan", ("py", "cu", "yaml"), "lower-case"),
        *(
            (name, ("py", "cu", "yaml"), "is taken")
            for name in ("bfs", "speed", "sweeps", "figure1")
        ),
    ],
)
def test_its_files_are_checked(plan, tmp_path, name, suffixes, message):
    for suffix in suffixes:
        shutil.copy(DIRECTORIES["logistic"] / f"logistic.{suffix}", tmp_path / f"{name}.{suffix}")
    with pytest.raises(UserError, match=message):
        plan(workload_dirs=".")
