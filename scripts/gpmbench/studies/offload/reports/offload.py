"""Each policy's time and energy by size, its regret, and where the GPU starts to pay."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd
from rich.table import Table

from gpmbench.core.results import Machine
from gpmbench.report import charts, printing, raw, tsv
from gpmbench.report.goals import why_not_judged
from gpmbench.report.interval import Interval
from gpmbench.report.summary import Summary
from gpmbench.studies.offload.results import POLICIES, OffloadCell

COLUMNS = {
    **{"app": tsv.TEXT, "size": tsv.COUNT, "policy": tsv.TEXT, **tsv.interval("seconds")},
    **dict.fromkeys(("joules", "share_offloaded", "forecast_error", "regret"), tsv.REAL),
    **dict.fromkeys(("break_even", "planning_s", "cpu_joules", "gpu_joules"), tsv.REAL),
    **{"energy_source": tsv.TEXT, "simulated": tsv.TEXT, **tsv.ORIGIN},
}
TARGET_REGRET = 0.1
UNITS = {"bezier": "Points on a side", "canny": "Pixels on a side", "digits": "Images"}
COLOURS = {
    "best": "#cccccc",
    "energy": "#aa4499",
    "cpu": "#ddaa33",
    "gpu": "#44aa99",
    "time": "#4477aa",
}
"""Where lines coincide, the later one shows."""
MEANING = (
    "Times are measured, and leave out the policy's own decisions. Regret is a policy's time over "
    "that of the best static assignment, less 1."
)
ENERGY = {
    "emulated": "All energy is modelled: the emulator counts as one more core.",
    "cuda": "The CPU's energy is modelled. The GPU's is measured under the policy gpu, and scaled "
    "by its busy time for the others.",
}


def break_even(sizes: Sequence[float], cpu: Sequence[float], gpu: Sequence[float]) -> float | None:
    """The size from which the GPU stays ahead, interpolated on logarithmic axes."""
    gains = np.log(np.divide(cpu, gpu))
    behind = np.flatnonzero(gains <= 0)
    if not len(behind) or behind[-1] == len(sizes) - 1:
        return None
    pair = slice(behind[-1], behind[-1] + 2)
    return float(np.exp(np.interp(0, gains[pair], np.log(sizes[pair]))))


def _rows(cell: OffloadCell) -> Iterator[dict[str, Any]]:
    origin = cell.model_dump(include=set(tsv.ORIGIN)) | {"app": cell.mode, "simulated": "no"}
    if not cell.points:
        yield origin
        return
    times = {p: {x.size: x.timing.median for x in cell.points if x.policy == p} for p in POLICIES}
    even = break_even(list(times["cpu"]), *(list(times[p].values()) for p in ("cpu", "gpu")))
    for point in cell.points:
        row = origin | point.model_dump() | Interval.of(point.timing).columns("seconds")
        row["forecast_error"] = abs(point.forecast_s / point.timing.median - 1)
        row["regret"] = point.timing.median / times["best"][point.size] - 1
        if point.cpu_joules is not None and point.gpu_joules is not None:
            gpu = (
                "modelled"
                if cell.backend == "emulated"
                else "measured"
                if point.policy == "gpu"
                else "scaled"
            )
            row["joules"] = point.cpu_joules + point.gpu_joules
            row["energy_source"] = f"CPU modelled, GPU {gpu}"
        yield row | {"break_even": even}
    if cell.no_energy:
        yield origin | {"policy": "energy", "status": "unavailable", "reason": cell.no_energy}


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    facts = Machine.read(machine)
    rows = [row for cell in raw.read_as(OffloadCell, cells, facts) for row in _rows(cell)]
    table = tsv.frame(rows, COLUMNS)
    frame = charts.frame(
        facts, table, COLOURS, MEANING, [ENERGY[facts.backend], "Lines may coincide."], 3
    )
    drawn = table.assign(
        **{f"us{end}": 1e6 * table[f"seconds{end}"] for end in ("", "_low", "_high")},
        ratio=1 + table["regret"],
        mj=1e3 * table["joules"],
    )
    axes: dict[str, Any] = {
        "us": ("Time, us", "log"),
        "ratio": ("Time over best's", "ratio"),
        "mj": ("Partly modelled mJ", "log"),
    }
    for value, axis in axes.items():
        points = charts.points(drawn, "size", drawn["policy"], value)
        frame.lines(points.assign(panel=drawn["app"]), UNITS, *axis)
    charts.publish(directory / "offload", table, frame)


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    good, notes = rows[rows["status"] == "ok"], [MEANING, ENERGY[machine.backend]]
    if len(good):
        regrets = good.groupby("policy")["regret"]
        middle, mean = regrets.median()["time"], regrets.agg(lambda r: geometric_mean(1 + r))
        beats = mean["time"] < min(mean["cpu"], mean["gpu"])
        verdict = f"The targets are {'met' if middle < TARGET_REGRET and beats else 'missed'}."
        notes.append(
            f"The policy time has a median regret of {middle:.1%} "
            f"(target: under {TARGET_REGRET:.0%}). "
            f"Over the sweep, cpu takes {mean['cpu'] / mean['time']:.2f} times as long and gpu "
            f"{mean['gpu'] / mean['time']:.2f} times (target: both over 1), as geometric means. "
            f"{why_not_judged(machine, rows['scale'][0]) or verdict}"
        )
    tables = [_table(app, own) for app, own in good.groupby("app", sort=False)]
    return Summary.of("Offloading: the CPU or the GPU", machine, rows, rows["app"], tables, notes)


def _table(app: str, rows: pd.DataFrame) -> Table:
    even = rows["break_even"].iloc[0]
    where = "outside the sweep" if pd.isna(even) else f"at {printing.number(even)}"
    headings = (*POLICIES, "time: on GPU", "regret")
    shown = printing.new_table(UNITS[app], *headings, title=f"{app}: the GPU breaks even {where}")
    for size, alike in rows.groupby("size"):
        own = alike.set_index("policy")
        times = own["seconds"].map(printing.duration).reindex(POLICIES, fill_value="-")
        share, regret = own.loc["time", ["share_offloaded", "regret"]]
        shown.add_row(f"{size:,}", *times, f"{share:.0%}", f"{regret:+.0%}")
    return shown
