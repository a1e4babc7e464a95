"""The frame of every figure: a legend, the emulator's banner, strips to draw in, and a caption.

A strip is a matplotlib subfigure, as wide as the page. A report draws in it with seaborn or
matplotlib, or lets `bars` or `lines` do so.
"""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from gpmbench.core.atomic import replacing
from gpmbench.report import bars, captions, lines, paper, scales
from gpmbench.report.marks import ALARM, GREY, LEVEL, OTHER_MARK, OUTLINE, PAPER_MARK
from gpmbench.report.scales import Scale

Level = tuple[float, str]
"""A value to rule a line at, and what the legend calls it."""

# Inches. The width is that of both columns of a paper.
WIDTH, LEGEND_HEIGHT, BANNER_HEIGHT, LINE_HEIGHT = 7.0, 0.2, 0.27, 0.125
LONE_HEIGHT, STACKED_HEIGHT = 2.45, 1.9
FEWEST_BARS, MOST_BARS = 12, 36
CAPTION_COLUMNS, LEGEND_COLUMNS = 140, 135

STYLE: dict[str, Any] = {
    **sns.axes_style("ticks"),
    # These fonts ship with matplotlib, so every machine draws the same figure.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 8.5,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "ytick.minor.width": 0.4,
    "hatch.linewidth": 0.5,
}


class Frame:
    def __init__(
        self, caption: Sequence[str], emulated: bool, colours: dict[str, str], strips: int = 1
    ) -> None:
        """`colours` has each series that the legend shows, in order."""
        matplotlib.style.use(["default", STYLE])
        self.colours = colours
        self.keys: dict[str, Artist] = {
            series: Patch(facecolor=colour, **OUTLINE) for series, colour in colours.items()
        }
        """The legend's entries, by their labels."""
        self.figure = Figure(layout="constrained")
        self._grid = self.figure.add_gridspec(strips + 2)
        rows = (self._grid[row] for row in range(strips + 2))
        # No background: rounding puts its edge at 0 or at -0, and the PDF's bytes would vary.
        parts = (self.figure.add_subfigure(row, frameon=False) for row in rows)
        self._head, *self._strips, self._foot = parts
        self._caption = [line for text in caption for line in textwrap.wrap(text, CAPTION_COLUMNS)]
        self._emulated = emulated
        self._heights: list[float] = []
        self._width = WIDTH

    def strip(self, height: float | None = None) -> SubFigure:
        """The next one from the top. Its height is in inches."""
        self._heights.append(height or (STACKED_HEIGHT if self._strips[1:] else LONE_HEIGHT))
        return self._strips[len(self._heights) - 1]

    def bars(
        self,
        rows: pd.DataFrame,
        y_axis: str,
        scale: Scale = "ratio",
        level: Level | None = None,
        other_marks: Mapping[str, str] = {},
    ) -> None:
        """Fills a strip from `charts.points`, with a group of bars for each x.

        `other_marks` has further columns of the paper's values, and what the legend calls them.
        """
        ruled = level[:1] if level else ()
        span = scales.limits(rows, scale, [*ruled, *rows[list(other_marks)].to_numpy().flat])
        groups = list(rows.groupby("panel", sort=False)["x"].nunique())
        self._width = max(self._width, WIDTH * (sum(groups) * len(self.colours) / MOST_BARS))
        marked = bool(rows[["paper", *other_marks]].notna().any(axis=None))
        # Margins keep a few bars from filling the page.
        spare = FEWEST_BARS / max(2, len(self.colours)) - sum(groups)
        margin = max(0.05, spare / (2 * len(groups)))
        for axes, own in self._panels(rows, y_axis, scale, [n + 2 * margin for n in groups]):
            bars.draw(axes, own, self.colours, 1 if scale == "ratio" else span[0])
            scales.apply(axes, scale, span)
            bars.annotate(axes, own, self.colours, list(other_marks), ruled, margin, scale, marked)
            self._rule(axes, level)
        self.keys |= {name: Line2D([], [], **OTHER_MARK) for name in other_marks.values()}

    def lines(
        self,
        rows: pd.DataFrame,
        x_axis: str | Mapping[str, str],
        y_axis: str,
        scale: Scale = "ratio",
        level: Level | None = None,
        most_labels: int | None = None,
    ) -> None:
        """Fills a strip from `charts.points`, with a line for each series.

        `x_axis` is one name, or one for each panel's title. A panel with more than `most_labels`
        ticks labels every other one.
        """
        span = scales.limits(rows, scale, level[:1] if level else ())
        for axes, own in self._panels(rows, y_axis, scale):
            scales.apply(axes, scale, span)
            lines.draw(axes, own, self.colours, most_labels)
            axes.set_xlabel(x_axis if isinstance(x_axis, str) else x_axis[axes.get_title()])
            self._rule(axes, level)

    def show_paper_key(self, rows: pd.DataFrame) -> None:
        if rows["paper"].notna().any():
            self.keys[f"paper ({paper.PLATFORM})"] = Line2D([], [], **PAPER_MARK)

    def _panels(
        self, rows: pd.DataFrame, y_axis: str, scale: Scale, widths: list[float] | None = None
    ) -> list[tuple[Axes, pd.DataFrame]]:
        """Side by side in the next strip, with one y axis."""
        self.show_paper_key(rows)
        panels = dict(list(rows.groupby("panel", sort=False)))
        row = self.strip().subplots(1, len(panels), squeeze=False, width_ratios=widths)[0]
        for axes, title in zip(row, panels, strict=True):
            axes.set_title(title, size=9, weight="bold", pad=3)
        row[0].set_ylabel(y_axis if scale == "linear" else f"{y_axis} (log scale)")
        for axes in row[1:]:
            axes.tick_params(axis="y", which="both", left=False, labelleft=False)
        return list(zip(row, panels.values(), strict=True))

    def _rule(self, axes: Axes, level: Level | None) -> None:
        if level:
            axes.axhline(level[0], **LEVEL)
            self.keys[level[1]] = Line2D([], [], **LEVEL)

    def finish(self) -> Figure:
        """Adds the legend, the banner and the caption, and gives the figure its size."""
        legend_rows = math.ceil(sum(len(label) + 8 for label in self.keys) / LEGEND_COLUMNS)
        top = 0.04 + LEGEND_HEIGHT * legend_rows + BANNER_HEIGHT * self._emulated
        heights = [top, *self._heights, LINE_HEIGHT * (len(self._caption) + 0.8)]
        self._grid.set_height_ratios(heights)
        self.figure.set_size_inches(self._width, sum(heights))
        self._head.legend(
            self.keys.values(),
            self.keys,
            loc="lower center",
            ncols=math.ceil(len(self.keys) / legend_rows),
            frameon=False,
            borderaxespad=0,
            handlelength=1.2,
            handletextpad=0.5,
        )
        if self._emulated:
            box = {"facecolor": "#fdeee8", "edgecolor": ALARM, "linewidth": 0.6, "pad": 3}
            banner = (0.5, 1 - 0.08 / top, captions.EMULATED)
            self._head.text(*banner, ha="center", va="top", weight="bold", color=ALARM, bbox=box)
        caption = "\n".join(self._caption)
        self._foot.text(0.008, 0.47, caption, va="center", size=7.5, linespacing=1.2, color=GREY)
        return self.figure

    def save(self, stem: Path) -> None:
        figure = self.finish()
        # Without a date, the same results give the same bytes.
        for suffix, metadata in {".png": None, ".pdf": {"CreationDate": None}}.items():
            with replacing(stem.with_suffix(suffix)) as draft:
                figure.savefig(draft, dpi=300, metadata=metadata)
