"""The eigenvalues that the tiled solver found."""

from collections.abc import Sequence
from pathlib import Path

from gpmbench.core.results import Machine
from gpmbench.report import printing, raw, tsv
from gpmbench.report.summary import Summary
from gpmbench.studies.lobpcg.results import LobpcgCell

COLUMNS = {"index": tsv.COUNT, "eigenvalue": tsv.REAL, "residual": tsv.REAL, **tsv.ORIGIN}
NOTE = "An eigenvalue is within its residual, times the matrix's 1-norm, of a true one."


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    (cell,) = raw.read_as(LobpcgCell, cells, Machine.read(machine))
    rows = [origin := cell.model_dump(include=set(tsv.ORIGIN))]
    if cell.status == "ok":
        if not (cell.runs and cell.runs[0].eigenvalues):
            raise raw.lacking(cell, "eigenvalues")
        pairs = enumerate(zip(cell.runs[0].eigenvalues, cell.runs[0].residuals, strict=False), 1)
        rows = [origin | {"index": i, "eigenvalue": v, "residual": r} for i, (v, r) in pairs]
    tsv.write(tsv.frame(rows, COLUMNS), directory / "lobpcg_eigenvalues.tsv", digits=15)


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    shown = printing.new_table("Index", "Eigenvalue", "Residual")
    for _, row in rows[rows["status"] == "ok"].iterrows():
        shown.add_row(str(row["index"]), f"{row.eigenvalue:.10g}", f"{row.residual:.1e}")
    tables = [shown] if shown.rows else []
    return Summary.of("The lowest eigenvalues", machine, rows, rows["label"], tables, [NOTE])
