import ctypes
import json

import numpy as np
import pytest

from gpmbench.core.errors import UserError, WrongAnswer
from gpmbench.core.results import Machine
from gpmbench.studies.scheduling import cholesky as module
from gpmbench.studies.scheduling.cholesky import Cholesky, Problem, kill_and_resume
from gpmbench.studies.scheduling.costs import Server
from gpmbench.studies.scheduling.job import JOBS
from gpmbench.studies.scheduling.profiles import Profiles
from gpmbench.studies.scheduling.reports import scheduling
from gpmbench.studies.scheduling.runtime import EXECUTOR, Call, build
from gpmbench.studies.scheduling.simulated import order_by
from gpmbench.studies.scheduling.simulator import simulate
from libgpm import GpmError
from support.nvcc import find_nvcc
from support.rig import BUILDS
from support.tables import rows_of
from support.tasks import built, fast_gpu, measured, prepared_plan

pytestmark = pytest.mark.slow


@pytest.fixture
def problem(rig, shm):
    return Problem(rig.binding, built(rig), shm, seed=1, tiles=5, side=24, every_task=True)


def shared_out(graph):
    costs = Server(graph, 2, 1, fast_gpu)
    return costs, simulate(costs, order_by("heft", None, costs))


@pytest.mark.parametrize("every_task", [False, True])
def test_the_cores_and_the_gpu_together_give_numpys_factor(problem, every_task):
    cholesky = Cholesky(problem._replace(every_task=every_task))
    steps, residual = cholesky.run(*shared_out(cholesky.runtime.restart()))
    assert {step.lane for step in steps} == {"cpu0", "cpu1", "gpu0", "gpu0 in", "gpu0 out"}
    assert 0 < residual < 1e-14
    corner = cholesky.runtime.saved(cholesky.graph.newest["4,3"]).view(float).reshape(24, 24).T
    assert corner == pytest.approx(np.linalg.cholesky(module._matrix(120, 1))[96:, 72:96])


@pytest.mark.slow
def test_nvcc_exports_the_executor():
    find_nvcc()
    library = ctypes.CDLL(build(EXECUTOR, "sm_90", BUILDS / "tasks"))
    assert all(hasattr(library, name) for name in ("gpmc_execute", "step_copy_lower"))


def test_the_residual_is_the_whole_matrixs(monkeypatch):
    monkeypatch.setattr(module, "BLOCK", 4)
    matrix, factor = np.random.default_rng(1).random((2, 10, 10))
    whole, lower = np.tril(matrix) + np.tril(matrix, -1).T, np.tril(factor)
    expected = np.linalg.norm(whole - lower @ lower.T) / np.linalg.norm(whole)
    assert module.residual(matrix, factor) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["gemm", "upload", "download"])
def test_a_step_that_does_nothing_gives_a_wrong_answer(problem, kind):
    cholesky = Cholesky(problem._replace(every_task=False))
    costs, steps = shared_out(cholesky.runtime.restart())
    cholesky.run(costs, steps)
    calls = cholesky.calls(costs, steps)
    calls[[step.kind for step in steps].index(kind)] = Call(ctypes.CDLL(None).abs, (0,))
    cholesky.runtime.restart()
    cholesky.runtime.run(costs, steps, calls)
    with pytest.raises(WrongAnswer, match="residual"):
        cholesky.verify()


def test_a_run_that_stops_at_any_save_redoes_only_what_the_log_lacks(problem):
    cholesky = Cholesky(problem._replace(tiles=4))
    costs, steps = shared_out(cholesky.graph)
    for number in [n for n, step in enumerate(steps) if step.action == "save"]:
        calls = cholesky.calls(costs, steps)
        calls[number] = Call(ctypes.CDLL(None).abs, (7,))
        cholesky.runtime.restart()
        with pytest.raises(GpmError, match="status 7"):
            cholesky.runtime.execute(steps, calls)
        cholesky.runtime.saved(steps[number].subject)[::2] = 0xFF  # the save was torn
        logged, left = cholesky.runtime.logged(), cholesky.runtime.resume()
        assert left.producers().keys() == cholesky.graph.kept - logged
        cholesky.run(*shared_out(left))


def test_a_killed_process_that_saved_finished_tiles_is_resumed(problem):
    logged, run = kill_and_resume(problem._replace(every_task=False), Profiles(), 0.7)
    assert 0 < logged < 15
    assert 0 < run <= 35 - logged


def test_another_matrixs_file_is_refused(problem):
    Cholesky(problem)
    with pytest.raises(UserError, match="other work"):
        Cholesky(problem._replace(seed=2))


def test_the_table_tells_measured_from_simulated_rows(rig, shm, tmp_path):
    graph = {"workers": ["a", "b"], "tasks": {"t": [2, 3], "u": [4, 1]}, "edges": [["t", "u", 5]]}
    (tmp_path / "mine.json").write_text(json.dumps(graph))
    plan = prepared_plan(rig, shm, tmp_path / "out", scheduling_graph=str(tmp_path / "mine.json"))
    jobs = [JOBS[name](plan) for name in ("real", "graph")]
    for job in jobs:
        measured(job, shm)
    scheduling.write(plan.machine, [job.output for job in jobs], tmp_path)
    rows = rows_of(tmp_path / "scheduling.tsv")

    own = {row["scheduler"]: row for row in rows if row["simulated"] == "yes"}
    assert {row["dag"] for row in own.values()} == {"mine"}
    assert [own[name]["makespan_s"] for name in ("heft", "optimum")] == ["6", "4"]
    assert own["heft"]["bound_ratio"] == "2"
    real = {(row["scheduler"], row["saves"]): row for row in rows if row["simulated"] == "no"}
    assert {name for (name, _), row in real.items() if row["untried_error"]} == {"heft", "dada"}
    assert all(float(row["residual"]) < 1e-14 for row in real.values())
    tile = 8 * 128**2
    moved = [int(real[name, "tiles"]["bytes_moved"]) for name in ("cpu", "gpu", "whole")]
    assert moved == [0, 20 * tile, 17 * tile]
    killed = real["heft", "tasks"]
    assert 0 < int(killed["logged_at_kill"]) == 20 - int(killed["run_after_kill"]) < 20
    summary = scheduling.summary(Machine.read(plan.machine), tmp_path / "scheduling.tsv")
    assert "not judged" in summary.notes[-1]
