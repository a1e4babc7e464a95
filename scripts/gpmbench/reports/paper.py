"""What the paper compares, and the values that it published."""

import csv
from dataclasses import dataclass
from importlib.resources import files

PLATFORM = "Optane and a Titan RTX"


@dataclass(frozen=True)
class Comparison:
    """A figure of speedups: some modes over a baseline, for each workload."""

    item: str
    """Its name in paper.tsv, and the stem of its files."""
    title: str
    baseline: str
    modes: tuple[str, ...]


FIGURE9 = Comparison("figure9", "Figure 9", "cap-fs", ("cap-mm", "cap-tuned", "gpm"))


def values(item: str) -> dict[tuple[str, str], float]:
    """By subject and series, in the paper's order."""
    lines = files("gpmbench.reports").joinpath("paper.tsv").read_text("utf-8").splitlines()
    return {
        (row["subject"], row["series"]): float(row["value"])
        for row in csv.DictReader(lines, delimiter="\t")
        if row["item"] == item
    }
