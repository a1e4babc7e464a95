"""The sizes and sparsities at which kernel stores beat cap-tuned, by the model and as measured."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import pandas as pd
from rich.text import Text

from gpmbench.core.results import Machine
from gpmbench.core.timing import TIE
from gpmbench.report import charts, printing, tsv
from gpmbench.report.summary import Summary
from gpmbench.studies.movement.paths import amount, spanning, spans
from gpmbench.studies.movement.reports.measured import Result, Study

COLUMNS = {
    "change": tsv.TEXT,
    **dict.fromkeys(("state_bytes", "changed_bytes"), tsv.COUNT),
    "changed_share": tsv.REAL,
    **dict.fromkeys(("modelled_gpm_seconds", "modelled_cap_tuned_seconds"), tsv.REAL),
    **dict.fromkeys(("modelled_speedup", "measured_speedup"), tsv.REAL),
    "modelled_winner": tsv.TEXT,
    **tsv.ORIGIN,
}
NOTE = (
    "Contiguous: a kernel stores to the pool, or to GPU memory for DMA. Scattered: a transaction "
    "of 16-byte elements in address order, under the undo log or the redo log."
)


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    from gpmbench.studies.movement.reports import figure

    study = Study(machine, cells)
    pairs = [("store", "kernel_dma")]
    pairs += [(spanning("gpm", span), spanning("tuned", span)) for span in spans(study.largest)]
    found = [row for pair in pairs for row in _rows(*(study.results[name] for name in pair))]
    table = tsv.frame(found, COLUMNS)
    rows = table.assign(
        panel=table["change"].str.capitalize(),
        series=table["label"],
        x=table["changed_bytes"],
        value=table["measured_speedup"],
        modelled=table["modelled_speedup"],
        held_out=False,
    )
    meaning = "Above the dashed line, kernel stores win."
    frame = charts.frame(study.machine, table, {}, meaning, [NOTE])
    figure.draw(frame, rows, "Bytes changed in one step", "Speedup of gpm over cap-tuned", level=1)
    charts.publish(directory / "movement_crossover", table, frame)


def _rows(gpm: Result, tuned: Result) -> Iterator[dict[str, object]]:
    span = gpm.route.span_bytes
    common = (tuned if gpm.ok else gpm).origin() | {
        "change": "scattered" if span else "contiguous",
        "label": f"scattered over {amount(span)}" if span else "contiguous",
    }
    for size in gpm.route.sizes:
        row = common | {"state_bytes": span or size, "changed_bytes": size}
        row["changed_share"] = size / (span or size)
        if gpm.ok and tuned.ok:
            ours, theirs = gpm.fit.seconds(size), tuned.fit.seconds(size)
            winner = "gpm" if theirs > TIE * ours else "cap-tuned" if ours > TIE * theirs else "tie"
            row |= {"modelled_gpm_seconds": ours, "modelled_cap_tuned_seconds": theirs}
            row |= {"modelled_speedup": theirs / ours, "modelled_winner": winner}
            row["measured_speedup"] = tuned.times[size] / gpm.times[size]
        yield row


def _stretches(rows: pd.DataFrame) -> Iterator[list[str]]:
    """Of sizes with one winner."""
    for winner, stretch in groupby(rows.itertuples(), lambda row: row.modelled_winner):
        alike = list(stretch)
        first, last, ratios = alike[0], alike[-1], [row.modelled_speedup for row in alike]
        yield [
            f"{amount(first.changed_bytes)} to {amount(last.changed_bytes)}",
            f"1 in {1 / last.changed_share:,.0f}" if last.change == "scattered" else "",
            winner or first.status,
            f"{min(ratios):.2f} to {max(ratios):.2f}" if winner else "",
        ]


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    shown = printing.new_table("Change", "Bytes changed", "At most", "Winner", "gpm's speedup")
    for label, own in rows.groupby("label", sort=False):
        for index, texts in enumerate(_stretches(own)):
            shown.add_row(
                Text("" if index else label.removeprefix("scattered ")), *map(Text, texts)
            )
    notes = [f"All of it is modelled, and within {TIE - 1:.0%} is a tie.", NOTE]
    title = "Where kernel stores beat cap-tuned, modelled"
    return Summary.of(title, machine, rows, rows["label"], [shown], notes)
