import numpy as np
import pytest
from scipy import sparse

from gpmbench.core.errors import UserError, WrongAnswer
from gpmbench.core.layout import STUDIES
from gpmbench.studies.lobpcg import peers
from gpmbench.studies.lobpcg.own import Trials
from gpmbench.studies.lobpcg.panels import PlacedMatrix, cut, least_budget, size_of
from gpmbench.studies.lobpcg.problem import Problem
from gpmbench.studies.lobpcg.results import Run
from gpmbench.studies.lobpcg.solver import Solver
from libgpm import Pool

KERNELS = STUDIES / "lobpcg/lobpcg.cu"
LIKE = Run(part="solve", variant="", matrix="", rows=1, matrix_bytes=1)


def with_spectrum(values):
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(len(values),) * 2))[0]
    matrix = turn * values @ turn.T
    return sparse.csr_array((matrix + matrix.T) / 2)


def solver_for(rig, pool, problem, variant="resident", budget=0):
    matrix = PlacedMatrix(rig.device, pool, problem, variant, budget)
    solver = Solver(rig.device, rig.kernels(KERNELS), problem, matrix)
    solver.reset()
    return solver


REST = np.linspace(2, 9, 50)
SPECTRA = {
    "clustered": ([*1 + 1e-7 * np.arange(9), *REST], 5),
    "repeated": ([-1] * 3 + [0] * 14 + [*REST], 6),
    "negative": (-REST, 13),
    "huge": (1e200 * REST, 1),
    "tiny": (1e-200 * REST, 2),
    "graded": (np.logspace(-9, 0, 40), 15),
    "all of them": (REST[:7], 7),
    "smaller than the basis": (REST[:17], 8),
    "one row": ([-3.0], 1),
    "zero": ([0.0] * 20, 3),
    "identity": ([1.0] * 20, 3),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_it_finds_the_lowest_eigenvalues(rig, pool, name):
    values, count = SPECTRA[name]
    problem = Problem.of(with_spectrum(values), count, seed=1)
    solver = solver_for(rig, pool, problem)
    solver.solve(500)
    problem.verify(*solver.answer())
    error = 1e-7 * np.abs(values).max()
    np.testing.assert_allclose(solver.answer()[0][:count], np.sort(values)[:count], atol=error)


def test_the_closed_form_is_lapack_s():
    problem = Problem.laplacian((3, 4, 6), 1, seed=1)
    np.testing.assert_allclose(problem.spectrum, np.linalg.eigvalsh(problem.matrix.toarray()))


@pytest.mark.parametrize("variant", ["resident", "tiled", "zero-copy"])
def test_a_product_with_full_and_empty_rows_stays_in_its_budget(rig, pool, variant):
    random = np.random.default_rng(1)
    dense = random.normal(size=(1500, 1500)) * (random.random((1500, 1500)) < 0.003)
    dense[7], dense[900:1100], dense[-1] = 1, 0, 0
    problem = Problem(sparse.csr_array(dense), 8, 1, np.empty(0))
    budget = least_budget(problem.matrix)
    matrix = PlacedMatrix(rig.device, pool, problem, variant, budget)
    block = random.normal(size=(1500, 12))
    out = rig.device.upload(np.full_like(block, np.nan))
    matrix.product(rig.kernels(KERNELS), rig.device.upload(block), out)()
    np.testing.assert_allclose(out.get(), dense @ block / problem.norm, atol=1e-13)
    expected = {"resident": size_of(problem.matrix), "tiled": budget, "zero-copy": 0}
    assert matrix.gpu_bytes == expected[variant]


def test_copies_and_kernels_keep_their_order_under_any_schedule(emulated, shm):
    device, problem = emulated.device, Problem.laplacian((3, 4, 5), 4, seed=1)
    matrix = PlacedMatrix(device, Pool(device, shm), problem, "tiled", 2000)
    block, out = device.upload(problem.start), device.empty(problem.start.shape, np.float64)
    multiply = matrix.product(emulated.kernels(KERNELS), block, out)
    device._abi.call("emulator_interleave", 1)
    try:
        for seed in range(8):
            device._abi.call("emulator_schedule", seed)
            out.fill_bytes(0)
            multiply()
            multiply()
            np.testing.assert_allclose(out.get(), problem.matrix @ problem.start / 12, atol=1e-15)
    finally:
        device._abi.call("emulator_interleave", 0)


def test_panels_are_balanced_by_entries_and_a_budget_must_hold_two(rig, pool):
    matrix = sparse.csr_array(np.tri(200))
    entries = [panel.entries for panel in cut(matrix, 24_000)]
    assert sum(entries) == matrix.nnz
    assert 1750 < min(entries[:-1]) <= max(entries) < 2000
    with pytest.raises(UserError, match=r"(?s)cannot hold two panels.*to 4816 or more"):
        PlacedMatrix(rig.device, pool, Problem(matrix, 1, 1, np.empty(0)), "tiled", 4815)


def test_a_solve_that_does_not_converge_says_how_far_it_got(rig, pool):
    solver = solver_for(rig, pool, Problem.laplacian((5, 6, 7), 2, seed=1))
    with pytest.raises(UserError, match=r"after 3 iterations the residual is 0\.0\d+"):
        solver.solve(3)


def test_more_eigenvalues_than_rows_are_refused():
    with pytest.raises(UserError, match="at most 24"):
        Problem.laplacian((2, 3, 4), 25, seed=1)


def test_a_skipped_or_doubled_or_rough_eigenpair_is_a_wrong_answer():
    problem = Problem.laplacian((3, 4, 6), 3, seed=1)
    values, vectors = np.linalg.eigh(problem.matrix.toarray())
    assert problem.verify(values, vectors).max() < 1e-14
    for which, shift in (([0, 2, 3], 0), ([0, 0, 1], 0), ([0, 1, 2], 1e-6)):
        with pytest.raises(WrongAnswer):
            problem.verify(values[which] + shift, vectors[:, which])


def test_every_variant_and_a_killed_solve_give_the_same_eigenvalues(rig, shm):
    problem = Problem.laplacian((4, 5, 7), 3, seed=1)
    trials = Trials(rig.binding, rig.builds.kernels(KERNELS), shm, problem, LIKE, 500, None, 1)
    *whole, resumed = runs = list(trials.solves())
    assert [run.variant for run in runs] == ["tiled", "resident", "zero-copy", "resumed"]
    for run in runs:
        np.testing.assert_allclose(run.eigenvalues, problem.spectrum[:3], rtol=1e-12)
    # Without P, or from the start, it would need several more.
    assert resumed.resumed_from > 10
    assert abs(resumed.iterations - whole[0].iterations) <= 1


def test_the_sweep_never_exceeds_the_user_s_budget(rig, shm):
    problem = Problem.laplacian((4, 5, 7), 3, seed=1)
    budget = size_of(problem.matrix) // 2
    like = LIKE.model_copy(update={"part": "sweep"})
    trials = Trials(rig.binding, rig.builds.kernels(KERNELS), shm, problem, like, 2, budget, 1)
    ran = [run for run in trials.sweep() if run.timing]
    assert [run.variant for run in ran] == ["tiled"] * 2 + ["zero-copy"] * 4
    assert all(run.matrix_gpu_bytes <= min(budget, run.budget_bytes) for run in ran)
    assert len({(run.iterations, run.residual) for run in ran}) == 1


def test_a_peer_is_charged_until_the_wanted_eigenvalues_have_converged(rig):
    name = peers.CUPY if rig.backend == "cuda" else peers.SCIPY
    pytest.importorskip(name)
    peer = peers.Peer(name, Problem.laplacian((5, 6, 7), 2, seed=1))
    like = LIKE.model_copy(update={"variant": name})
    run = peer.measure(like, 500, 1)
    assert not run.reason
    assert 1e-9 < run.residual < 1e-8
    assert "its residual was" in peer.measure(like, run.iterations - 5, 1).reason
