"""Figure 9: how much faster each mode persists a workload than cap-fs does."""

from collections.abc import Sequence
from pathlib import Path

from gpmbench.reports import plot, raw, speedups, tsv
from gpmbench.reports.paper import FIGURE9
from gpmbench.results import Machine


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    """Writes figure9.tsv, .png and .pdf. A cell that is not verified is a marked gap."""
    facts = Machine.read(machine)
    table = speedups.tabulate(FIGURE9, raw.read_cells(cells, facts))
    tsv.write(table, directory / f"{FIGURE9.item}.tsv")
    plot.write(FIGURE9, facts, table, directory)
