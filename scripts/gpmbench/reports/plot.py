"""Lays out a table of speedups as a figure, with one panel of bars for each class of workload."""

import textwrap
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from gpmbench.atomic import replacing
from gpmbench.reports import bars, captions, paper, speedups
from gpmbench.reports.paper import Comparison
from gpmbench.results import Machine

# Inches. The width is that of both columns of a paper.
WIDTH, LEGEND_HEIGHT, BANNER_HEIGHT, PANEL_HEIGHT, LINE_HEIGHT = 7.0, 0.24, 0.27, 2.45, 0.125
FEWEST_GROUPS, MOST_GROUPS = 6, 12
CAPTION_COLUMNS = 150

# Paul Tol's colour-blind safe colours. The first three differ in greyscale too.
PALETTE = ("#cccccc", "#ddaa33", "#4477aa", "#44aa99", "#aa4499", "#88ccee")
STYLE: dict[str, Any] = {
    **sns.axes_style("ticks"),
    # These fonts ship with matplotlib, so every machine draws the same figure.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 8.5,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "axes.linewidth": 0.6,
    "ytick.major.width": 0.6,
    "ytick.minor.width": 0.4,
    "hatch.linewidth": 0.5,
}


def write(comparison: Comparison, machine: Machine, table: pd.DataFrame, directory: Path) -> None:
    with matplotlib.style.context(STYLE, after_reset=True):
        figure = draw(comparison, machine, table)
        # Without a date, the same results give the same bytes.
        for suffix, metadata in {"png": None, "pdf": {"CreationDate": None}}.items():
            with replacing(directory / f"{comparison.item}.{suffix}") as draft:
                figure.savefig(draft, dpi=300, metadata=metadata)


def draw(comparison: Comparison, machine: Machine, table: pd.DataFrame) -> Figure:
    colours = _colours(comparison, table)
    drawn = table[table["mode"].isin(list(colours)) & table["speedup"].notna()]
    caption = _caption(comparison, machine, table, drawn)
    emulated = machine.backend == "emulated"

    classes = table.groupby("kind", sort=False)
    groups = classes["workload"].nunique()
    # Margins keep a few workloads' bars from filling the page, and many workloads widen it.
    margin = max(0.05, (FEWEST_GROUPS - groups.sum()) / (2 * len(groups)))
    width = WIDTH * max(1, groups.sum() / MOST_GROUPS)
    caption_height = LINE_HEIGHT * (len(caption) + 0.8)
    heights = [LEGEND_HEIGHT + BANNER_HEIGHT * emulated, PANEL_HEIGHT, caption_height]
    figure = Figure(figsize=(width, sum(heights)), layout="constrained")
    head, body, foot = figure.subfigures(3, 1, height_ratios=heights, squeeze=False)[:, 0]

    ratios = list(groups + 2 * margin)
    panels = body.subplots(1, len(groups), squeeze=False, width_ratios=ratios)[0]
    for axes, (kind, rows) in zip(panels, classes, strict=True):
        bars.draw(axes, rows, colours, bars.limits(drawn), margin)
        axes.set_title(kind.capitalize(), size=9, weight="bold", pad=3)
    panels[0].set_ylabel(f"Speedup over {comparison.baseline} (log scale)")
    for axes in panels[1:]:
        axes.tick_params(which="both", left=False, labelleft=False)

    _add_legend(head, colours, drawn)
    if emulated:
        _add_banner(head)
    text = "\n".join(caption)
    foot.text(0.008, 0.47, text, va="center", size=7.5, linespacing=1.2, color=bars.GREY)
    return figure


def _colours(comparison: Comparison, table: pd.DataFrame) -> bars.Colours:
    """The modes to draw. Each keeps its colour, whichever others were run."""
    modes = speedups.compared_modes(comparison, table["mode"]) or [comparison.baseline]
    order = list(dict.fromkeys([*comparison.modes, *modes]))
    return {mode: PALETTE[order.index(mode) % len(PALETTE)] for mode in modes}


def _add_legend(head: SubFigure, colours: bars.Colours, drawn: pd.DataFrame) -> None:
    handles: list[Artist] = [
        Patch(facecolor=colour, label=mode, **bars.OUTLINE) for mode, colour in colours.items()
    ]
    if drawn["paper_speedup"].notna().any():
        handles.append(Line2D([], [], label=f"paper ({paper.PLATFORM})", **bars.PAPER_MARK))
    head.legend(
        handles=handles,
        loc="lower center",
        ncols=len(handles),
        frameon=False,
        borderaxespad=0,
        handlelength=1.2,
        handletextpad=0.5,
    )


def _add_banner(head: SubFigure) -> None:
    box = {"facecolor": "#fdeee8", "edgecolor": bars.ALARM, "linewidth": 0.6, "pad": 3}
    head.text(
        0.5,
        0.84,
        captions.EMULATED,
        ha="center",
        va="top",
        weight="bold",
        color=bars.ALARM,
        bbox=box,
    )


def _caption(
    comparison: Comparison, machine: Machine, table: pd.DataFrame, drawn: pd.DataFrame
) -> list[str]:
    pool = f"Pool: {captions.pool(machine, table)}."
    if not drawn.empty:
        pool += " Bars and numbers are ratios of median times, with intervals."
    sentences = [
        f"{captions.hardware(machine)}; {captions.settings(machine, table)}. {_inputs(table)}",
        pool,
        *captions.missing_baselines(table, comparison.baseline),
    ]
    return [line for sentence in sentences for line in textwrap.wrap(sentence, CAPTION_COLUMNS)]


def _inputs(table: pd.DataFrame) -> str:
    sources = captions.inputs(table)
    own = [labels for source, labels in sources.items() if not captions.is_generated(source)]
    if not own:
        return "Generated inputs." if sources else ""
    rest = ", the rest generated" if len(own) < len(sources) else ""
    return f"Inputs from files for {', '.join(own)}{rest}."
