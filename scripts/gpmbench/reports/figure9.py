"""Figure 9: how much faster each mode persists a workload than cap-fs does."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gpmbench.reports import plot, raw, speedups, tsv
from gpmbench.reports.paper import FIGURE9
from gpmbench.results import Machine


def write_table(machine: Path, cells: Sequence[Path], path: Path) -> pd.DataFrame:
    table = speedups.tabulate(FIGURE9, raw.read_cells(cells, Machine.read(machine)))
    tsv.write(table, path)
    return table


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    """Writes figure9.tsv, .png and .pdf. A cell that is not verified is a marked gap."""
    table = write_table(machine, cells, directory / f"{FIGURE9.item}.tsv")
    plot.write(FIGURE9, Machine.read(machine), table, directory)
