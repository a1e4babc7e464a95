"""The raw JSON of crash tests."""

import os
import shlex
import sys
from typing import Literal

from pydantic import BaseModel

from gpmbench.core import user_code
from gpmbench.core.results import Backend, Record

Method = Literal["power-loss", "kill"]

CONTROL_MODE = "cap-mm"
"""Crashed only to show that the test sees a torn pool."""


class Violation(BaseModel):
    seed: int
    message: str
    stores: list[str] = []
    """Lines of text on the stores that were lost, as `libgpm check` prints them."""
    arguments: list[str]
    """To `python -m gpmbench.crash`, to reproduce it."""

    def command(self) -> str:
        variables = (user_code.VARIABLE, user_code.MODES_VARIABLE)
        used = [name for name in variables if user_code.modules(name).keys() & self.arguments]
        env = ["env", *(f"{name}={os.environ[name]}" for name in used)] if used else []
        return shlex.join([*env, sys.executable, "-m", "gpmbench.crash", *self.arguments])


class Findings(Record):
    """`raw/crashtest/METHOD/SUBJECT/MODE.json`."""

    subject: str
    mode: str
    method: Method
    backend: Backend
    commit: str = ""
    gpu_id: str = ""
    """The UUID of the card whose processes were killed."""
    crashes: int = 0
    """Distinct pool images, or killed processes."""
    during_recovery: int = 0
    """Those of a process that had itself started from a crash."""
    schedules: int = 0
    exhausted: int = 0
    """Schedules of which every image was tried."""
    interrupted: int = 0
    """Kills that came inside a transaction, checkpoint or step."""
    violations: int = 0
    first: Violation | None = None
    unavailable: str = ""
    """Why the mode cannot run the subject, if it cannot."""

    def add(self, violation: Violation) -> None:
        self.violations += 1
        self.first = self.first or violation


class Trial(Record):
    """`raw/crashtest/mutants/NAME.json`: a fault put in on purpose."""

    mutant: str
    fault: str
    commit: str = ""
    subject: str = ""
    """The one that caught it, or else the last that reached it."""
    mode: str = ""
    caught: bool = False
    crashes: int = 0
    evidence: str = ""
    excuse: str = ""
    """Why no crash test catches it. Then it was not tried."""
