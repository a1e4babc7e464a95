"""One panel of grouped bars, which rise or fall from 1 on a log axis."""

import math
import textwrap
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

Colours = dict[str, str]
"""By mode, in the order of the bars."""

GROUP_WIDTH = 0.86
INK, GREY, ALARM = "#1a1a1a", "#4d4d4d", "#a32000"
OUTLINE: dict[str, Any] = {"edgecolor": INK, "linewidth": 0.4}
PAPER_MARK: dict[str, Any] = {
    "marker": "D",
    "markersize": 3.6,
    "markerfacecolor": "white",
    "markeredgecolor": INK,
    "markeredgewidth": 0.7,
    "linestyle": "",
}
# Shares of the axis's height.
NUMBER_HEIGHT, MARK_RADIUS = 0.065, 0.02


def limits(drawn: pd.DataFrame) -> tuple[float, float]:
    """A range that holds 1, every interval and every mark, with room for the numbers."""
    values = drawn[["speedup_low", "speedup_high", "paper_speedup"]].melt()["value"].dropna()
    low, high = min([1, *values]), max([5, *values])
    room = (high / low) ** (1.5 * NUMBER_HEIGHT)
    return low / room, high * room


def draw(
    axes: Axes, rows: pd.DataFrame, colours: Colours, span: tuple[float, float], margin: float
) -> None:
    labels = rows.groupby("workload", sort=False)["label"].first()
    workloads, modes = list(labels.index), list(colours)
    rows = rows[rows["mode"].isin(modes)]
    # The axis turns logarithmic afterwards, or seaborn would take the logarithm of the rise.
    sns.barplot(
        rows.assign(rise=rows["speedup"] - 1),
        x="workload",
        y="rise",
        hue="mode",
        order=workloads,
        hue_order=modes,
        palette=colours,
        saturation=1,
        bottom=1,
        width=GROUP_WIDTH,
        dodge=True,
        errorbar=None,
        legend=False,
        ax=axes,
        **OUTLINE,
    )
    axes.set(yscale="log", ylim=span, xlim=(-0.5 - margin, len(workloads) - 0.5 + margin))
    _label_axes(axes, list(labels))

    width = GROUP_WIDTH / len(modes)
    for row in rows.itertuples():
        x = workloads.index(row.workload) + (modes.index(row.mode) + 0.5) * width - GROUP_WIDTH / 2
        if math.isnan(row.speedup):
            _mark_gap(axes, x, width, row.status)
        else:
            _mark_bar(axes, x, row)


def _label_axes(axes: Axes, labels: list[str]) -> None:
    wrapped = [textwrap.fill(label, 9, break_long_words=False) for label in labels]
    axes.set_xticks(range(len(labels)), wrapped, linespacing=1.05)
    axes.tick_params(axis="x", length=0, pad=3)
    axes.set(xlabel="", ylabel="")
    low, high = axes.get_ylim()
    steps = (1, 2, 5) if high / low < 300 else (1, 3) if high / low < 30_000 else (1,)
    axes.yaxis.set_major_locator(LogLocator(subs=steps))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(axis="y", color="#e8e8e8", linewidth=0.5)
    axes.axhline(1, color=INK, linewidth=0.7)


def _mark_bar(axes: Axes, x: float, row: Any) -> None:
    """Adds the interval, the paper's value and the number."""
    whiskers = [[row.speedup - row.speedup_low], [row.speedup_high - row.speedup]]
    axes.plot(x, row.paper_speedup, **PAPER_MARK)
    axes.errorbar(x, row.speedup, whiskers, color=INK, lw=0.6, capsize=3, capthick=0.6, zorder=3)

    # The number goes past the whisker, and past the paper's mark if that is in its way.
    direction, end = (1, row.speedup_high) if row.speedup >= 1 else (-1, row.speedup_low)
    low, high = axes.get_ylim()
    to_mark = direction * math.log(row.paper_speedup / end, high / low)
    if -MARK_RADIUS < to_mark < NUMBER_HEIGHT + MARK_RADIUS:
        end *= (high / low) ** (direction * (to_mark + MARK_RADIUS))
    axes.annotate(
        _number(row.speedup),
        (x, end),
        xytext=(0, 1.5 * direction),
        textcoords="offset points",
        ha="center",
        va="bottom" if direction > 0 else "top",
        size=6.8,
        annotation_clip=False,
    )


def _number(speedup: float) -> str:
    """Short enough to fit a bar's width."""
    if speedup < 0.005:
        return f"{speedup:.1g}".removeprefix("0")
    if speedup < 0.995:
        return f"{speedup:.2f}".removeprefix("0")
    return f"{speedup:.1f}" if speedup < 9.95 else f"{speedup:.0f}"


def _mark_gap(axes: Axes, x: float, width: float, status: str) -> None:
    """A band of the full height, which cannot be taken for a value."""
    colour = ALARM if status in ("failed", "timeout") else GREY
    half = 0.44 * width
    axes.axvspan(
        x - half, x + half, fill=False, hatch="/////", edgecolor=colour, alpha=0.35, linewidth=0
    )
    axes.text(
        x,
        0.6,
        "no baseline" if status == "ok" else status,
        transform=axes.get_xaxis_transform(),
        rotation=90,
        ha="center",
        va="center",
        size=7.5,
        color=colour,
        bbox={"facecolor": "white", "linewidth": 0, "pad": 1.5},
    )
