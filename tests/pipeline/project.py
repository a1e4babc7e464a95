"""A copy of the project, and `snakemake` run on it as a user would."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from support.tables import rows_of

ROOT = Path(__file__).resolve().parents[2]
AWKWARD = """a b $(touch executed) {c} 'd" é"""
"""In the name of the checkout, of `out`, of the pool and of the graph, in every test."""

# Added to the copy's jobs/__main__.py: the order in which jobs of all runs start and end.
TRACE = """
def execute(job, log, execute=execute):
    import os

    def note(event):
        with open(os.environ["TEST_TRACE"], "a") as trace:
            trace.write(f"{event} {os.getpid()} {type(job).__name__}\\n")

    def traced(self, run=type(job).run):
        note("start")
        try:
            run(self)
        finally:
            note("end")

    type(job).run = traced
    execute(job, log)

"""

# Added to the copy's BLK: TEST_FAULTS names the modes that go wrong, and how.
FAULTS = """
def _advance(self, done, until, advance=BlackScholes.advance):
    import ctypes, json, os, pathlib, sys, time

    mode = json.loads(sys.argv[2])["mode"]
    fault = dict(f.split(":") for f in os.environ.get("TEST_FAULTS", "").split()).get(mode)
    if fault == "crash":
        ctypes.string_at(0)
    if fault == "hang":
        hanging = pathlib.Path(os.environ["TEST_TRACE"]).with_name("hanging")
        hanging.touch()
        while hanging.exists():
            time.sleep(0.05)
        del os.environ["TEST_FAULTS"]
    advance(self, done, until - (fault == "wrong"))

BlackScholes.advance = _advance
"""


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@dataclass
class Result:
    status: int
    screen: str

    @property
    def plan(self):
        """How many jobs of each rule."""
        counts = re.findall(r"^(\w+) +(\d+)$", self.screen, re.MULTILINE)
        return {rule: int(count) for rule, count in counts if rule != "total"}

    def succeeded(self):
        assert self.status == 0, self.screen
        return self

    def did_nothing(self):
        assert "Nothing to be done" in self.succeeded().screen, self.screen

    def refused(self, *words):
        """It failed, and the last thing on the screen is a short message with these words."""
        assert self.status != 0, self.screen
        assert not re.search("Traceback|Exception|Error", self.screen), self.screen
        message = self.screen.strip().split("\n\n")[-1]
        assert len(message.splitlines()) <= 3, self.screen
        for word in words:
            assert word in message, self.screen
        return self


class Started:
    def __init__(self, command, directory, environment, screen):
        self._screen = screen
        with screen.open("w") as stream:
            self.process = subprocess.Popen(
                command,
                cwd=directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                start_new_session=True,
                # A shell starts its background commands with Ctrl-C ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def wait_for(self, condition):
        wait_until(lambda: condition() or self.process.poll() is not None)
        assert condition(), self._screen.read_text()

    def wait_to_say(self, words):
        self.wait_for(lambda: words in self._screen.read_text())

    def signal_all(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def finish(self):
        return Result(self.process.wait(600), self._screen.read_text())


class Project:
    def __init__(self, home, pool):
        self.home, self.pool = home, pool
        self.root = home / AWKWARD
        self.out = self.root / "results" / AWKWARD
        self.graph = home / f"{AWKWARD}.el"
        self.trace, self.hanging = home / "trace", home / "hanging"
        self.started = []

    def create(self):
        for name in ("cuda", "profiles", "rules", "scripts"):
            shutil.copytree(ROOT / name, self.root / name)
        for name in ("Snakefile", "config.yaml"):
            shutil.copy(ROOT / name, self.root)
        entry = self.root / "scripts/gpmbench/pipeline/jobs/__main__.py"
        entry.write_text(entry.read_text().replace("if __name__", TRACE + "if __name__"))
        self.append("scripts/gpmbench/workloads/blk.py", FAULTS)
        self.graph.write_text("10 20\n20 30\n40 10\n")

    def append(self, name, text):
        with (self.root / name).open("a") as file:
            file.write(text)

    def start(self, *arguments, env=None, **settings):
        usual = {"backend": "emulated", "out": self.out, "pool": self.pool, "bfs_graph": self.graph}
        usual |= {"workloads": "blk,bfs", "modes": "cap-fs,gpm", "repeats": 1}
        config = [f"{key}={value}" for key, value in (usual | settings).items()]
        environment = os.environ | {"GPMBENCH_LOCKS": str(self.home), "TEST_TRACE": str(self.trace)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        command = [sys.executable, "-m", "snakemake", *arguments, "--config", *config]
        screen = self.home / f"screen-{len(self.started)}"
        self.started.append(Started(command, self.root, environment | (env or {}), screen))
        return self.started[-1]

    def run(self, *arguments, **options):
        return self.start(*arguments, **options).finish()

    def start_hanging(self):
        """A run that stays inside the cell blk/gpm until `hanging` is deleted."""
        (self.out / "raw/blk/gpm.json").unlink()
        run = self.start("blk", env={"TEST_FAULTS": "gpm:hang"})
        run.wait_for(self.hanging.exists)
        return run

    def cells(self):
        """When each cell was written."""
        files = self.out.glob("raw/*/[!.]*.json")
        return {f"{file.parent.name}/{file.stem}": file.stat().st_mtime_ns for file in files}

    def redone_since(self, cells):
        return {name for name, _ in self.cells().items() ^ cells.items()}

    def table(self, target, out=None):
        return rows_of((out or self.out) / f"reports/{target}.tsv")

    def statuses(self, target, out=None):
        return {row["mode"]: row["status"] for row in self.table(target, out)}
