"""Measures our solver: to convergence, across a kill, and by the matrix's size over the budget."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np

from gpmbench.core.child import Crashed, end_with_parent
from gpmbench.core.errors import WrongAnswer
from gpmbench.core.results import Timing
from gpmbench.core.timing import Stopwatch, measure, summarise
from gpmbench.core.verify import require_close
from gpmbench.studies.lobpcg.panels import (
    RESIDENT,
    TILED,
    ZERO_COPY,
    PlacedMatrix,
    least_budget,
    size_of,
)
from gpmbench.studies.lobpcg.problem import TOLERANCE, Problem
from gpmbench.studies.lobpcg.results import Run
from gpmbench.studies.lobpcg.solver import Solver
from libgpm import Checkpoint, Device, Pool
from libgpm.kernels import Module

RESUMED = "resumed"
RATIOS = (0.5, 1, 2, 4)
SOLVING_PER_SAVE = 100


class Saves:
    """Saves whenever the solver has run `SOLVING_PER_SAVE` times as long as the last save took."""

    def __init__(self, device: Device, solver: Solver, checkpoint: Checkpoint) -> None:
        self._solver, self._checkpoint, self._clock = solver, checkpoint, Stopwatch(device)
        self.durations: list[float] = []
        self._since = self._left = 0.0
        for _ in range(3):  # the first save to each of the two slots also sets that up
            self._save()

    def solve(self, limit: int) -> None:
        """Time that is left until the next save carries over to the next solve."""
        self._since = perf_counter()
        self._solver.solve(limit, self._save_if_due)
        self._left -= perf_counter() - self._since

    def _save_if_due(self) -> None:
        if perf_counter() - self._since > self._left:
            self._save()

    def _save(self) -> None:
        self._clock.seconds = 0
        self._clock.count(self._checkpoint.save, self._solver.iteration)
        self.durations.append(self._clock.seconds)
        self._since, self._left = perf_counter(), SOLVING_PER_SAVE * self._clock.seconds


@dataclass(frozen=True)
class Trials:
    binding: Path
    kernels: Path
    pool: Path
    problem: Problem
    like: Run
    """What all its runs have in common."""
    limit: int
    """Of iterations."""
    budget: int | None
    """The user's, which no run exceeds."""
    repeats: int

    def solves(self) -> Iterator[Run]:
        size = size_of(self.problem.matrix)
        budget = self.budget or max(-(-size // 4), least_budget(self.problem.matrix))
        yield (tiled := self._run(TILED, budget, converge=True))
        yield self._run(RESIDENT, self.budget or size, converge=True)
        yield self._run(ZERO_COPY, budget, converge=True)
        yield self._resume(tiled, budget)

    def sweep(self) -> Iterator[Run]:
        for variant in (RESIDENT, TILED, ZERO_COPY):
            for ratio in RATIOS:
                yield self._run(variant, int(np.ceil(size_of(self.problem.matrix) / ratio)), False)

    def _set_up(self, variant: str, budget: int) -> tuple[Device, Pool, PlacedMatrix, Solver]:
        device = Device(self.binding)
        pool = Pool(device, self.pool)
        matrix = PlacedMatrix(device, pool, self.problem, variant, budget)
        return (
            device,
            pool,
            matrix,
            Solver(device, Module(device, self.kernels), self.problem, matrix),
        )

    def _obstacle(self, variant: str, budget: int) -> str:
        if variant == RESIDENT and size_of(self.problem.matrix) > budget:
            return "The matrix is larger than the budget."
        if variant == TILED and budget < least_budget(self.problem.matrix):
            return "The budget cannot hold two panels."
        if variant != ZERO_COPY and budget > (self.budget or budget):
            return "That budget is larger than lobpcg_budget."
        return ""

    def _run(self, variant: str, budget: int, converge: bool) -> Run:
        run = self.like.model_copy(update={"variant": variant, "budget_bytes": budget})
        run.reason = self._obstacle(variant, budget)
        if run.reason:
            return run
        device, pool, matrix, solver = self._set_up(variant, budget)
        run.matrix_gpu_bytes, run.vector_gpu_bytes = matrix.gpu_bytes, solver.gpu_bytes
        run.timing = (self._converge if converge else self._iterate)(device, pool, solver, run)
        run.iterations = solver.iteration
        if variant != RESIDENT:

            def product(clock: Stopwatch) -> None:
                with clock.running():
                    solver.multiply()

            def copy(clock: Stopwatch) -> None:
                with clock.running():
                    matrix.copy_through(solver.blocks)

            streamed, copied = (measure(device, 2 * self.repeats, one) for one in (product, copy))
            run.link_share = copied.median / streamed.median
        return run

    def _iterate(self, device: Device, _: Pool, solver: Solver, run: Run) -> Timing:
        def sample(clock: Stopwatch) -> None:
            solver.reset()
            with clock.running():
                solver.iterate(self.limit)

        timing = measure(device, self.repeats, sample)
        run.residual = float(self.problem.residuals(*solver.answer()).max())
        require_close("the residual", solver.residual, run.residual, absolute=TOLERANCE / 100)
        return timing

    def _converge(self, device: Device, pool: Pool, solver: Solver, run: Run) -> Timing:
        marks = []
        with solver.checkpoint(pool, run.variant) as checkpoint:
            solver.reset()
            saves = Saves(device, solver, checkpoint)

            def sample(clock: Stopwatch) -> None:
                solver.reset()
                with clock.running():
                    saves.solve(self.limit)
                marks.append(len(saves.durations))
                self._record(solver, run)

            timing = measure(device, self.repeats, sample)
        timed = saves.durations[marks[0] :]
        run.checkpoints, run.checkpoint_share = len(timed), sum(timed) / sum(timing.samples)
        return timing

    def _record(self, solver: Solver, run: Run) -> None:
        values, vectors = solver.answer()
        run.residuals = self.problem.verify(values, vectors).tolist()
        run.eigenvalues, run.residual = values[: self.problem.count].tolist(), max(run.residuals)

    def _resume(self, whole: Run, budget: int) -> Run:
        """Another process solves until it is killed, and this one finishes its solve."""
        assert whole.timing
        iterations = whole.iterations or 1
        moment = np.random.default_rng(self.problem.seed).uniform(0, iterations)
        delay = moment % 1 * 3 * whole.timing.median / iterations
        spawned = multiprocessing.get_context("spawn")  # a fork could not use CUDA
        victim = spawned.Process(target=self._solve_until_killed, args=(budget, int(moment), delay))
        victim.start()
        victim.join()
        if victim.exitcode != -signal.SIGKILL:
            raise Crashed(victim.exitcode or 0)

        run = self.like.model_copy(update={"variant": RESUMED, "budget_bytes": budget})
        device, pool, _, solver = self._set_up(TILED, budget)
        with solver.checkpoint(pool, RESUMED) as checkpoint, (clock := Stopwatch(device)).running():
            solver.reset(checkpoint)
            run.resumed_from = solver.iteration
            solver.solve(self.limit)
        if run.resumed_from < int(moment):
            raise WrongAnswer(f"it saved iteration {int(moment)}, and got {run.resumed_from} back")
        self._record(solver, run)
        error = 2 * TOLERANCE * self.problem.norm * self.problem.count**0.5
        require_close("the resumed eigenvalues", run.eigenvalues, whole.eigenvalues, absolute=error)
        run.timing, run.iterations = summarise([clock.seconds]), solver.iteration
        return run

    def _solve_until_killed(self, budget: int, iteration: int, delay: float) -> None:
        """It saves every iteration, so that the kill may well fall into a save."""
        end_with_parent()
        _, pool, _, solver = self._set_up(TILED, budget)
        checkpoint = solver.checkpoint(pool, RESUMED)
        kill = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL))

        def save() -> None:
            checkpoint.save(solver.iteration)
            if solver.iteration == iteration:
                kill.start()

        solver.reset()
        save()
        solver.solve(self.limit, save)
        kill.join()
