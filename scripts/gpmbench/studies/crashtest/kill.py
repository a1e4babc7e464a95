"""Kills real processes, and recovers in new ones. This shows what survives a process, and says
nothing about power: the host's caches outlive a kill."""

import mmap
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gpmbench.core.builds import Builds
from gpmbench.core.errors import Unavailable, UserError, WrongAnswer
from gpmbench.core.results import Backend
from gpmbench.harness.modes import find_mode
from gpmbench.harness.workload import Problem
from gpmbench.studies.crashtest.findings import Findings, Violation
from gpmbench.studies.crashtest.heap_judge import HeapJudge
from gpmbench.studies.crashtest.heaps import HeapUse
from gpmbench.studies.crashtest.judge import Judge, uncrashed
from gpmbench.studies.crashtest.queues import QueueJudge, QueueUse
from gpmbench.studies.crashtest.subjects import Subject
from libgpm import Device, GpmError, Pool
from libgpm.crash.run import NOTHING
from libgpm.host import HostLibrary
from libgpm.kernels import Module
from libgpm.toolchain import SOURCES

HOOK = SOURCES / "workloads" / "common" / "crash_hook.cuh"
UNLIMITED = 1 << 62
PATIENCE = 300
"""Seconds, after which a child counts as hung."""

How = Literal["at a store", "again at a store", "in a commit", "at any time"]
AT_STORES: list[How] = ["at a store", "at a store", "again at a store"]
AT_STORES += ["at a store", "at a store", "at a store"]
IN_COMMITS: list[How] = ["in a commit"] * 2
"""For a mode whose kernels store nothing. After either list comes one kill at any time."""


class Progress:
    """Shared with the parent, so that it outlives the child."""

    ACKNOWLEDGED, COMMITTING, COMMITS, BLOWN = range(4)

    def __init__(self) -> None:
        self.words = np.frombuffer(mmap.mmap(-1, 32), np.int64)

    def committing(self, mark: int) -> None:
        self.words[self.COMMITTING] = mark
        self.words[self.COMMITS] += 1

    def acknowledged(self, mark: int) -> None:
        self.words[self.ACKNOWLEDGED] = mark


@dataclass(frozen=True)
class Rehearsal:
    """What an uncrashed life is like."""

    commits: dict[int, str]
    own_commits: int
    """Fewer than `commits`, in a mode that merges steps."""
    stores: int
    seconds: float


class Child:
    """All that touches the device. The parent never does, so that it can fork."""

    def __init__(self, killer: "Killer", commits: dict[int, str] | None) -> None:
        kind = killer.subject.workload
        self.progress, self.directory = killer.progress, killer.directory
        self.device = Device(killer.binding)
        self.kernels = Module(self.device, killer.kernels)
        workload = kind(self.device, self.kernels, killer.problem, killer.data)
        self.pool = Pool(self.device, self.directory)
        self.judge: Judge | HeapJudge | QueueJudge
        if isinstance(workload, HeapUse):
            self.judge = HeapJudge(workload, self.pool)
            self.commits = self.judge.commits
        elif isinstance(workload, QueueUse):
            self.judge, self.commits = QueueJudge(workload, self.pool), {}
        else:
            self.commits = commits or uncrashed(workload, self.directory)
            self.judge = Judge(workload, killer.subject.open, self.pool, self.commits)
        self.hook = HostLibrary(killer.binding)
        self.blown, self.unused = (self.device.pinned(2, np.uint64) for _ in range(2))
        self.blown[:] = self.unused[:] = 0

    def set_fuses(self, stores: int) -> None:
        if not self.device.emulated:
            self.kernels.launch("set_fuse", 1, 1, stores, self.blown, self.unused[1:])
        self.hook.call("set_fuse", stores, self.blown, self.unused)
        self.device.stream.wait()

    def empty_pool(self) -> None:
        for name in self.pool.names():
            self.pool.remove(name)
        self.progress.words[:] = (NOTHING, 0, 0, 0)

    def rehearse(self) -> Rehearsal:
        self.empty_pool()
        self.set_fuses(UNLIMITED)
        began = time.perf_counter()
        self.judge.finish(self.progress)
        seconds = time.perf_counter() - began
        self.set_fuses(UNLIMITED)
        stores = sum(UNLIMITED - left for left in self.unused.tolist() if left)
        return Rehearsal(self.commits, int(self.progress.words[Progress.COMMITS]), stores, seconds)

    def recover(self) -> int | str:
        """The recovered mark, or what is wrong."""
        try:
            mark = self.judge.recover(int(self.progress.words[Progress.ACKNOWLEDGED]))
            self.judge.finish(self.progress)
        except (WrongAnswer, GpmError) as error:
            return str(error).replace(f"{self.directory}/", "")
        return mark

    def live_until_killed(self) -> None:
        self.hook.call("kill_when_blown", self.blown, self.progress.words[Progress.BLOWN :])
        self.judge.finish(self.progress)
        os.kill(os.getpid(), signal.SIGKILL)


class Killer:
    """Each child first recovers from its predecessor's death, and then starts anew and dies."""

    def __init__(
        self, subject: Subject, sizes: dict[str, int], builds: Builds, directory: Path
    ) -> None:
        self.subject, self.directory = subject, directory
        self.problem = Problem(subject.workload.sizes_schema(**sizes), 1, {})
        self.data = subject.workload.prepare(self.problem)
        self.binding, self.kernels = builds.binding(), builds.kernels(subject.kernels)
        self.progress = Progress()

    def run(self, architecture: str | None, seed: int, kills: int) -> Findings:
        name, mode = self.subject.name, self.subject.mode
        backend: Backend = "cuda" if architecture else "emulated"
        findings = Findings(subject=name, mode=mode, method="kill", backend=backend)
        random = np.random.default_rng(seed)
        aimed = AT_STORES if find_mode(mode).kernels_store else IN_COMMITS
        pattern: list[How] = [*aimed, "at any time"]
        process, pipe = _fork(self._rehearse)
        rehearsal = _receive(pipe, process)
        process.join()
        if isinstance(rehearsal, Unavailable):
            raise rehearsal
        unjudged, cut_commit = False, None
        for turn in range(kills + 1):
            how = pattern[turn % len(pattern)] if turn < kills else None
            judging = unjudged and how != "again at a store"
            process, pipe = self._start(rehearsal, judging, how, random)
            if judging:
                verdict = _receive(pipe, process)
                if isinstance(verdict, str):
                    arguments = self._arguments(architecture, seed, turn)
                    findings.add(Violation(seed=seed, message=verdict, arguments=arguments))
                elif cut_commit is not None and verdict < cut_commit:
                    findings.interrupted += 1
            if how is not None:
                cut_commit = self._see_killed(process, pipe, how, rehearsal, random)
                findings.crashes += 1
                findings.during_recovery += how == "again at a store"
                findings.interrupted += int(self.progress.words[Progress.BLOWN])
                unjudged = True
            process.join()
        return findings

    def _rehearse(self, pipe: Connection) -> None:
        try:
            pipe.send(Child(self, None).rehearse())
        except Unavailable as error:
            pipe.send(error)

    def _arguments(self, architecture: str | None, seed: int, kills: int) -> list[str]:
        sizes = ",".join(f"{key}={value}" for key, value in self.problem.sizes)
        words = ["kill", self.subject.name, self.subject.mode, "--sizes", sizes]
        words += ["--seed", str(seed), "--count", str(kills)]
        return words + (["--architecture", architecture] if architecture else [])

    def _start(
        self, rehearsal: Rehearsal, judging: bool, how: How | None, random: np.random.Generator
    ) -> tuple[BaseProcess, Connection]:
        # A second stop comes early, so that it falls in recovery where that makes stores.
        most = {"at a store": rehearsal.stores, "again at a store": min(rehearsal.stores, 32)}
        stores = int(random.integers(most[how])) if how in most else UNLIMITED

        def work(pipe: Connection) -> None:
            child = Child(self, rehearsal.commits)
            if judging:
                pipe.send(child.recover())
            if how is not None:
                if how != "again at a store":
                    child.empty_pool()
                self.progress.words[Progress.BLOWN] = 0
                child.set_fuses(stores)
                pipe.send("ready")
                pipe.recv()
                child.live_until_killed()

        return _fork(work)

    def _see_killed(
        self,
        process: BaseProcess,
        pipe: Connection,
        how: How,
        rehearsal: Rehearsal,
        random: np.random.Generator,
    ) -> int | None:
        """Returns the mark of the commit that SIGKILL came in, if it did."""
        words = self.progress.words
        delay, commit = random.random(), random.integers(1, rehearsal.own_commits + 1)
        _receive(pipe, process)
        pipe.send("go")
        deadline = time.monotonic() + PATIENCE
        if how == "in a commit":
            while words[Progress.COMMITS] < commit and process.is_alive():
                if time.monotonic() > deadline:
                    break
            process.kill()
        elif how == "at any time":
            time.sleep(delay * rehearsal.seconds)
            process.kill()
        process.join(PATIENCE)
        if process.exitcode != -signal.SIGKILL or time.monotonic() > deadline:
            raise _lost(process)
        inside = words[Progress.COMMITTING] > words[Progress.ACKNOWLEDGED]
        return int(words[Progress.COMMITTING]) if inside and not words[Progress.BLOWN] else None


def _fork(work: Callable[[Connection], None]) -> tuple[BaseProcess, Connection]:
    ours, theirs = multiprocessing.Pipe()

    def main() -> None:
        ours.close()  # or an orphan would wait for ever on its own copy
        try:
            work(theirs)
        except GpmError as error:  # such as a GPU that no longer answers
            sys.exit(str(error))

    process = multiprocessing.get_context("fork").Process(target=main)
    process.start()
    theirs.close()
    return process, ours


def _receive(pipe: Connection, process: BaseProcess) -> Any:
    try:
        if pipe.poll(PATIENCE):
            return pipe.recv()
    except EOFError:
        process.join()
    raise _lost(process)


def _lost(process: BaseProcess) -> UserError:
    code = process.exitcode
    process.kill()
    what = "hung" if code is None else f"ended by itself with status {code}"
    return UserError(f"A child of the kill test {what}. Its own output is above.")
