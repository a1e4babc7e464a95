"""Real processes. Faults meet only emulated tenants and a stand-in, never real clients of MPS."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpmbench.studies.sharing import group, mps
from gpmbench.studies.sharing import pairs as study
from gpmbench.studies.sharing.window import time_of_a_round
from pipeline.project import wait_until
from studies.sharing.studies import case

pytestmark = pytest.mark.slow


def commands(log):
    """What the daemon was told, apart from `ps`. Its directories must be gone."""
    rows = [line.split("\t") for line in log.read_text().splitlines()]
    assert not any(Path(directory).exists() for _, directory in rows)
    return [command for command, _ in rows if command != "ps"]


def statuses(runs):
    return {key: run.status for key, run in runs.items() if run.status != "ok"}


def test_only_whole_rounds_inside_the_window_count():
    timing = time_of_a_round([0, 9, 10, 13, 14, 19, 21, 21.1], opened=8, closed=20, repeats=2)
    assert timing.samples == [2, 3]


def test_a_pair_is_counted_only_while_both_work(rig, lab):
    pair = ("db_insert:gpm", "histogram")
    runs = lab.run(rig, case(*pair, "time-sliced", "mps"), case(*pair, "time-sliced", name="b"))
    assert len(runs) == 4
    has_mps = rig.backend == "cuda" and shutil.which(mps.CONTROL)
    assert statuses(runs) == ({} if has_mps else {(*pair, "mps"): "unavailable"})
    shared = runs[*pair, "time-sliced"]
    for share in shared.shares:
        assert share.edges[1] <= shared.window[0] < shared.window[1] <= share.edges[-1]
        assert len(share.timing.samples) == 2
    counts = [{name: k.count for name, k in share.kernels.items()} for share in shared.shares]
    assert counts == [{"insert_direct": 3}, {"histogram": 4}]


def test_at_most_two_workloads_hold_memory_at_once(emulated, lab, monkeypatch):
    sizes = []

    def note(host, members, *arguments, run=study.run_together):
        sizes.append(len(list(lab.pool.iterdir())))
        return run(host, members, *arguments)

    monkeypatch.setattr(study, "run_together", note)
    cases = (case("ps:gpm", other, "time-sliced") for other in ("ps:cap-fs", "ps:cap-mm"))
    assert not statuses(lab.run(emulated, *cases))
    assert sizes == [2] * 5


def test_a_program_meets_itself_under_a_daemon_that_is_then_stopped(emulated, lab, stand_ins):
    runs = lab.run(emulated, case("checkpoint:gpm", "checkpoint:gpm", "mps"), backend="cuda")
    assert [run.status for run in runs.values()] == ["ok", "ok"]
    assert commands(stand_ins) == ["-d", "quit -t 10"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("unreachable", "does not list histogram as its client"), ("broken", "is already running")],
)
def test_no_figure_is_called_mps_unless_confirmed(
    emulated, lab, stand_ins, monkeypatch, fault, reason
):
    monkeypatch.setenv("TEST_MPS", fault)
    runs = lab.run(emulated, case("histogram", "histogram", "mps"), backend="cuda")
    run = runs["histogram", "histogram", "mps"]
    assert (run.status, run.shares) == ("unavailable", [])
    assert reason in run.reason
    assert commands(stand_ins) == ["-d", "quit -t 10"]


@pytest.mark.parametrize(
    ("fault", "reason"), [("exit", "exited with status 3"), ("idle", "Wrong answer")]
)
def test_a_faulty_tenant_costs_only_its_own_cases(
    emulated, lab, stand_ins, monkeypatch, fault, reason
):
    monkeypatch.setenv("TEST_FAULT", fault)
    good = case("histogram", "histogram", "time-sliced")
    runs = lab.run(emulated, case("spmv", "histogram", "time-sliced"), good)
    failed = [("spmv", "alone"), ("spmv", "histogram", "time-sliced")]
    assert statuses(runs) == dict.fromkeys(failed, "failed")
    assert len(runs) == 4
    assert reason in runs[failed[1]].reason


def test_a_hung_client_is_released_before_it_is_killed(emulated, lab, stand_ins, monkeypatch):
    def impatient(host, *arguments, run=study.run_together):
        with monkeypatch.context() as patch:
            if [member.name for member in arguments[0]] == ["histogram", "spmv"]:
                patch.setattr(host, "_limit", 1)
            return run(host, *arguments)

    monkeypatch.setattr(study, "run_together", impatient)
    monkeypatch.setattr(group, "GRACE", 1)
    monkeypatch.setenv("TEST_FAULT", "hang:mps")
    cases = case("histogram", "spmv", "mps"), case("histogram", "histogram", "mps")
    runs = lab.run(emulated, *cases, backend="cuda")
    assert statuses(runs) == {("histogram", "spmv", "mps"): "timeout"}
    assert runs["histogram", "histogram", "mps"].shares
    said = commands(stand_ins)
    assert said[1].startswith("terminate_client 6472 ")
    assert said[1].endswith(" alive")
    assert [one for one in said if "terminate" not in one] == ["-d", "quit -t 10"] * 2


def test_the_daemon_is_stopped_after_the_study_is_killed(lab, stand_ins):
    script = "import os, gpmbench.studies.sharing.mps as m\n"
    script += "with m.private_daemon(): os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    directory = Path(stand_ins.read_text().splitlines()[0].split("\t")[1])
    wait_until(lambda: not directory.exists())
    assert commands(stand_ins) == ["-d", "quit -t 10"]
