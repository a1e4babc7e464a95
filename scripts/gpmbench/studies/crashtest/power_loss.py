"""Recovers, in the emulator, from the pools that a power cut could leave."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import xxhash

from gpmbench.core.builds import Builds
from gpmbench.core.errors import WrongAnswer
from gpmbench.harness.state import Appends
from gpmbench.harness.workload import Problem
from gpmbench.studies.crashtest.heap_judge import HeapJudge
from gpmbench.studies.crashtest.heaps import HeapUse
from gpmbench.studies.crashtest.judge import Judge, uncrashed
from gpmbench.studies.crashtest.queues import QueueJudge, QueueUse
from gpmbench.studies.crashtest.subjects import Subject
from libgpm import Device, GpmError, Pool
from libgpm.crash import run as crashing
from libgpm.crash.images import Files
from libgpm.crash.record import Emulator
from libgpm.crash.run import NOTHING, Promises, Run, lay_out
from libgpm.crash.symbols import Symbols
from libgpm.kernels import Module

FINISH_ONE_IN = 8
"""Recovery gives a transaction's or checkpoint's exact state, so resuming is only sampled.
Appending workloads also load what lies beyond their commit, and resume from every image."""


class AckTimes:
    """Notes when each commit was acknowledged, in the record's time."""

    def __init__(self, emulator: Emulator, inherited: int) -> None:
        self._emulator = emulator
        self.promises = Promises([0], [inherited])

    def committing(self, mark: int) -> None:
        pass

    def acknowledged(self, mark: int) -> None:
        self.promises.add(self._emulator.now(), mark)


class InProcess:
    """A subject as LibGPM's explorer takes it. A promise is the mark of a commit."""

    def __init__(self, subject: Subject, builds: Builds, directory: Path) -> None:
        self._subject, self._directory = subject, directory
        self._device = Device(builds.binding())
        self._kernels = Module(self._device, builds.kernels(subject.kernels))
        self._emulator = Emulator(self._device)
        self._judge_of = cache(self._make_judge)
        self.symbols = Symbols()

    def _make_judge(self, case: int) -> tuple[Judge | HeapJudge | QueueJudge, bool]:
        kind = self._subject.workload
        # Each subject has data of its own, so that no two count the same images.
        seed = xxhash.xxh32_intdigest(f"{self._subject.name} {self._subject.mode}".encode())
        problem = Problem(kind.sizes_schema(**self._subject.cases[case]), seed, {})
        workload = kind(self._device, self._kernels, problem, kind.prepare(problem))
        lay_out(self._directory, {})
        if isinstance(workload, HeapUse):
            return HeapJudge(workload, Pool(self._device, self._directory)), False
        if isinstance(workload, QueueUse):
            return QueueJudge(workload, Pool(self._device, self._directory)), False
        commits = uncrashed(workload, self._directory)
        judge = Judge(workload, self._subject.open, Pool(self._device, self._directory), commits)
        return judge, isinstance(workload.state.protocol, Appends)

    def run(self, seed: int, files: Files | None, promised: int) -> Run:
        self._judge, self._always_finish = self._judge_of(seed % len(self._subject.cases))
        gc.collect(1)
        # With no commit to recover, the initial state is written anew, and may be torn again.
        times, lost = AckTimes(self._emulator, promised or NOTHING), self._subject.lost
        with self._as_new_process(seed, files or {}):
            self._emulator.start_record()
            try:
                self._judge.finish(times)
            finally:
                record = self._emulator.stop_record()
        run = Run(record, files or {}, times.promises, lost)
        left = {f.name: f.read_bytes() for f in self._directory.iterdir() if f.name not in lost}
        if run.images.replayed() != left:
            raise crashing.Violation("the pool holds a store that did not go through the library")
        return run

    def recover(self, seed: int, files: Files, promised: int) -> None:
        with self._as_new_process(seed, files):
            self._judge.recover(promised)
            if self._always_finish or (seed >> 32) % FINISH_ONE_IN == 0:
                self._judge.finish(AckTimes(self._emulator, NOTHING))

    @contextmanager
    def _as_new_process(self, seed: int, files: Files) -> Iterator[None]:
        lay_out(self._directory, files)
        gc.disable()  # freeing GPU memory waits for the device, and would change the schedule
        self._emulator.schedule(seed)
        self._emulator.interleave()
        try:
            yield
        except (WrongAnswer, GpmError) as error:
            message = str(error).replace(f"{self._directory}/", "")
        else:
            return
        finally:
            self._emulator.interleave(False)
            gc.enable()
        raise crashing.Violation(message)  # out here, it keeps none of the pool's files open
