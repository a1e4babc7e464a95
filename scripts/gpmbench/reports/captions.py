"""Sentences that say what the numbers are of, so that plots and the terminal say the same."""

import re

import pandas as pd

from gpmbench.reports.tsv import one_line
from gpmbench.results import Machine

EMULATED = "Emulated: answers are verified, but times are the CPU emulator's, not a GPU's."

_SURVIVES = {
    "process": "survives a killed process, not a power cut",
    "power": "survives a power cut",
}
_OUTCOMES = {"failed": "failed", "timeout": "timed out", "unavailable": "is unavailable"}


def hardware(machine: Machine) -> str:
    device = machine.gpu.name if machine.gpu else "Emulator (no GPU)"
    return one_line(f"{device}, {machine.cpu}")


def settings(machine: Machine, table: pd.DataFrame) -> str:
    return f"back end {machine.backend}, scale {table['scale'].iloc[0]}"


def pool(machine: Machine, table: pd.DataFrame) -> str:
    """The cells state the durability, since they are what was measured."""
    levels = (
        f"{level}: {_SURVIVES[level]}" if level in _SURVIVES else level
        for level in table["durability"].unique()
    )
    return one_line(f"{machine.pool_kind}, durability {'; or '.join(levels)}")


def inputs(table: pd.DataFrame) -> dict[str, str]:
    """Each source of data, and the labels of the workloads that used it."""
    known = table[table["input"] != ""]
    return {
        source: ", ".join(rows["label"].unique())
        for source, rows in known.groupby("input", sort=False)
    }


def is_generated(source: str) -> bool:
    # A user's file may well be called generated.gr.
    return re.match(r"generated( |,|$)", source) is not None


def missing_baselines(table: pd.DataFrame, baseline: str) -> list[str]:
    """Why some workloads have no speedup."""
    statuses = table[table["mode"] == baseline].set_index("workload")["status"]
    workloads = table.drop_duplicates("workload")
    causes = workloads["workload"].map(statuses.to_dict().get).fillna("")
    sentences = []
    for status, rows in workloads.groupby(causes, sort=False):
        if status != "ok":
            which = "any workload" if len(rows) == len(workloads) > 1 else ", ".join(rows["label"])
            outcome = _OUTCOMES.get(status, "was not run")
            sentences.append(f"No speedup for {which}: the baseline, {baseline}, {outcome}.")
    return sentences
