import json
import shutil
from contextlib import nullcontext

import pytest

from gpmbench.core.layout import STUDIES
from gpmbench.studies.sharing import nsight, profiled
from gpmbench.studies.sharing.profiled import SAYS, Request
from gpmbench.studies.sharing.tenant import Recipe

pytestmark = pytest.mark.slow

NAMES = ("checkpoint:gpm", "sgemm", "checkpoint:cap-tuned")


def profile(lab, limit=60):
    files = {"binding": "unused", "kernels": "unused"}
    recipes = [Recipe(name=name, scale="smoke", seed=1, **files) for name in NAMES]
    request = Request(machine=lab.machine("cuda"), kernels="unused", recipes=recipes)
    return nsight.profile(nsight.find_ncu(), request, limit)


def test_each_launch_goes_to_its_tenant_and_no_setting_is_changed(lab, stand_ins):
    counters = profile(lab)
    kernels = ["sweep_kernel", "sgemm", "sweep_kernel"]
    assert [(one.tenant, one.kernel) for one in counters] == list(zip(NAMES, kernels, strict=True))
    shares = dict.fromkeys(("sm_percent", "dram_percent", "occupancy_percent"), 30.5)
    assert counters[1].values == {"nanoseconds": 3_234_000, **shares}
    assert "--clock-control none" in stand_ins.read_text()
    assert "--pipeline-boost-state dynamic" in stand_ins.read_text()


@pytest.mark.parametrize(
    ("fault", "limit", "statuses", "reason"),
    [
        ("denied", 60, ["unavailable"] * 3, "may not read the GPU's counters"),
        ("hang", 1, ["timeout"] * 3, "Raise time_limit"),
        ("sgemm", 60, ["ok", "failed", "failed"], "error code (11)"),
    ],
)
def test_a_failure_is_a_gap(lab, stand_ins, monkeypatch, fault, limit, statuses, reason):
    monkeypatch.setenv("TEST_NCU", fault)
    counters = profile(lab, limit)
    assert [one.status for one in counters] == statuses
    assert reason in counters[-1].reason


def test_without_ncu(lab, monkeypatch):
    monkeypatch.setenv("PATH", str(lab.directory))
    monkeypatch.setenv("CUDA_HOME", str(lab.directory))
    assert {(one.status, one.reason[:18]) for one in profile(lab)} == {
        ("unavailable", "ncu is not on PATH")
    }


def test_the_profiled_process_marks_each_tenant_and_outlives_a_bad_one(
    emulated, lab, monkeypatch, capsys
):
    recipes = [lab.recipe(emulated, name) for name in ("sgemm", "db_insert:gpm", NAMES[0])]
    shutil.rmtree(recipes[1].workload.data)
    request = Request(machine=lab.machine("emulated"), kernels=recipes[0].kernels, recipes=recipes)
    (file := lab.directory / "request.json").write_text(request.model_dump_json())
    monkeypatch.setattr("sys.argv", ["", str(file)])
    monkeypatch.setattr(profiled, "profiling", lambda: nullcontext(print("range")))
    profiled.main()
    lines = [line for line in capsys.readouterr().out.splitlines() if line]
    said = [line if line == "range" else json.loads(line.removeprefix(SAYS))[1] for line in lines]
    assert said == ["range", "range", "ok", "range", "failed", "range", "range", "ok"]


def test_the_real_profiler(rig, lab):
    recipes = [lab.recipe(rig, name) for name in NAMES]
    kernels = rig.builds.kernels(STUDIES / "sharing/tenants.cu")
    request = Request(machine=lab.machine(rig.backend), kernels=kernels, recipes=recipes)
    counters = nsight.profile(nsight.find_ncu(), request, 120)
    if counters[0].status == "unavailable":
        pytest.skip(counters[0].reason)
    assert {one.tenant for one in counters if one.status == "ok"} == set(NAMES)
    assert all(set(one.values) == set(nsight.METRICS.values()) for one in counters)
