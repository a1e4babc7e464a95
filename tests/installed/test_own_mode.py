"""Modes from a user's directory."""

import os
import shutil
import subprocess
import sys

import pytest

from gpmbench.core import user_code
from gpmbench.core.errors import UserError
from gpmbench.harness.study import studies
from gpmbench.harness.trial import run_trial
from gpmbench.pipeline.jobs.measure import MeasureWorkload
from gpmbench.report import charts
from gpmbench.studies.crashtest import methods
from gpmbench.studies.crashtest.job import PowerLoss
from pipeline.project import ROOT, Result
from support.plans import plan_for, source_names
from support.rig import BUILDS
from support.tables import rows_of

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples/mode"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "scripts")}


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(user_code.MODES_VARIABLE, "[]")  # so that later tests do not inherit ours
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.fixture
def edited(tmp_path):
    """Gives the plan with a changed copy of the example."""

    def plan(right="", wrong="", name="shadow"):
        text = (EXAMPLE / "shadow.py").read_text()
        assert right in text
        (tmp_path / f"{name}.py").write_text(text.replace(right, wrong, 1))
        return plan_for(mode_dirs=tmp_path)

    return plan


def cells(plan, study, report):
    return studies()[study].reports[report].cells(plan.settings)


def test_it_is_crashed_only_if_it_claims_to_recover(edited):
    tests = {("crashtest", f"{method}/hs/shadow") for method in ("power-loss", "kill")}
    assert tests <= set(cells(plan_for(mode_dirs=EXAMPLE), "crashtest", "crashtest"))
    plan = edited("recovers=True", "recovers=False")
    assert not tests & set(cells(plan, "crashtest", "crashtest"))
    assert ("hs", "shadow") in cells(plan, "paper", "figure9")


def test_a_report_with_no_place_for_it_does_not_ask_for_it():
    plan = plan_for(mode_dirs=EXAMPLE, modes="gpm,shadow")
    for study, report in [("paper", "figure10"), ("movement", "movement_floors")]:
        assert {"gpm", "shadow"} & {mode for _, mode in cells(plan, study, report)} == {"gpm"}


def test_it_does_not_take_another_modes_colour():
    assert len(set(charts.colours(["shadow", "other", "cap-tuned", "gpm"]).values())) == 4


def test_its_files_redo_its_own_jobs_only(edited, tmp_path):
    (tmp_path / "_shadow_helper.py").touch()
    plan, own = edited("import numpy", "import _shadow_helper, numpy"), {"shadow.py"}
    own.add("_shadow_helper.py")
    for job in (MeasureWorkload, PowerLoss):
        assert own <= source_names(job.of(plan, "hs", "shadow"))
        assert not own & source_names(job.of(plan, "hs", "gpm"))


@pytest.mark.parametrize("name", ["hs", "kvs"])
def test_the_example_leaves_the_bytes_that_gpm_does(rig, shm, name):
    sizes = plan_for(mode_dirs=EXAMPLE).settings.sizes_of(name).model_dump()
    workload, digests = rig.workload(name, sizes), set()
    for mode in ("gpm", "shadow"):
        (shm / mode).mkdir()
        digests.add(run_trial(workload, rig.store(workload, shm / mode, mode), repeats=1).digest)
    assert len(digests) == 1


@pytest.mark.parametrize("workload", ["hs", "kvs"])
def test_the_example_recovers_from_power_cuts(shm, workload):
    plan_for(mode_dirs=EXAMPLE)
    findings = methods.power_loss(workload, "shadow", 1, 100, BUILDS, shm)
    assert findings.crashes >= 100
    assert findings.first is None


def test_a_false_claim_is_caught_and_can_be_repeated(edited, shm):
    edited("stream.wait()", "pass")
    torn = methods.power_loss("hs", "shadow", 1, 100, BUILDS, shm).first
    again = subprocess.run(torn.command(), shell=True, capture_output=True, env=ENVIRONMENT)
    assert torn.message in again.stdout.decode()


@pytest.mark.long
def test_it_gets_bars_crash_tests_and_gaps(tmp_path, shm):
    home = shutil.copytree(EXAMPLE, tmp_path / "my $(modes)")
    (home / "shadow.py").rename(home / "two-copies.py")
    settings = ["backend=emulated", "out=out", f"pool={shm}", "repeats=1", "mode_dirs=."]
    settings += ["workloads=blk,db_insert", "modes=cap-fs,two-copies"]
    settings += ["crash_images=20", "crash_kills=6"]
    done = subprocess.run(
        [sys.executable, "-m", "gpmbench", "figure9", "crashtest", "--config", *settings],
        cwd=home,
        env=ENVIRONMENT | {"GPMBENCH_LOCKS": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert "has no store for Appends" in Result(done.returncode, done.stdout).succeeded().screen

    def rows(report, *columns):
        own = [r for r in rows_of(home / f"out/reports/{report}.tsv") if r["mode"] == "two-copies"]
        return {(row[columns[0]], row["status"], float(row[columns[1]] or 0) > 0) for row in own}

    expected = {("blk", "ok", True), ("db_insert", "unavailable", False)}
    assert rows("figure9", "workload", "speedup") == expected
    assert rows("crashtest", "subject", "crashes") == expected


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("MODE =", "mode =", "assign a gpmbench.api.Mode to MODE"),
        ("{Checkpoints: Shadow, Overwrites: Shadow}", "Shadow", "should be a dict"),
        ("{Checkpoints:", "{'checkpoints':", "should be a dict"),
        ("Overwrites: Shadow}", "Overwrites: dict}", "subclass of gpmbench.api.Store"),
        ("def recover", "def restore", "Shadow does not define recover"),
        ("    def spare", "    policy = 'fast'\n    def spare", "policy should be one of"),
        ("recovers=", "recover=", r"shadow.py, line \d+: TypeError.*\n.*adding-a-mode"),
        ("MODE = ", "MODE = = ", r"shadow.py, line \d+: SyntaxError"),
    ],
)
def test_a_mistake_is_explained(edited, right, wrong, message):
    with pytest.raises(UserError, match=message):
        edited(right, wrong)


@pytest.mark.parametrize("name", ["gpm", "cpu", "pmdk", "gpufs", "all", "gpm-conv-4", "My mode"])
def test_a_name_may_be_refused(edited, name):
    with pytest.raises(UserError, match="lower-case" if " " in name else "is taken"):
        edited(name=name)


def test_a_directory_needs_a_mode_and_may_hold_workloads():
    home = shutil.copytree(ROOT / "examples/workload", "own")
    with pytest.raises(UserError, match="not a directory with a mode"):
        plan_for(mode_dirs=home)
    shutil.copy(EXAMPLE / "shadow.py", home)
    assert plan_for(mode_dirs=home).settings.modes[-2:] == ["shadow", "cpu"]
