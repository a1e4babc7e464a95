"""Where this project's speed targets apply, and how a report shows them."""

from collections.abc import Iterable
from typing import NamedTuple

from rich.table import Table
from rich.text import Text

from gpmbench.core.results import Machine
from gpmbench.report import printing

TARGET_GPUS, TARGET_SCALE = ("H100", "H200"), "standard"


def why_not_judged(machine: Machine, scale: str) -> str:
    """Empty if the targets apply to such a run."""
    if machine.backend != "cuda" or machine.gpu is None:
        this_run = "used the emulator"
    elif not any(model in machine.gpu.name for model in TARGET_GPUS):
        this_run = f"used another GPU ({machine.gpu.name})"
    elif scale != TARGET_SCALE:
        this_run = f"is at scale {scale}"
    else:
        return ""
    return (
        f"The targets are not judged: they are for an {' or '.join(TARGET_GPUS)} "
        f"at scale {TARGET_SCALE}, and this run {this_run}."
    )


class Goal(NamedTuple):
    name: str
    measured: float
    target: float
    at_most: bool = False


def table(goals: Iterable[Goal], judged: bool) -> Table:
    shown = printing.new_table("Target", "Measured", "Should be", "Met", title="Targets")
    for name, measured, target, at_most in goals:
        is_met = measured <= target if at_most else measured >= target
        met = Text("yes") if is_met else Text("no", style="bold red")
        bound = f"at {'most' if at_most else 'least'} {target:g}"
        shown.add_row(name, printing.number(measured), bound, met if judged else "not judged")
    return shown
