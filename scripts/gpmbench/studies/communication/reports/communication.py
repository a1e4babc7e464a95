"""Each method's round trip and streaming rate at each size, and where one overtakes another."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import pandas as pd
from rich.table import Table

from gpmbench.core.results import Machine
from gpmbench.core.timing import TIE
from gpmbench.report import charts, goals, printing, raw, tsv
from gpmbench.report.summary import Summary
from gpmbench.studies.communication.results import INITIATORS, CommunicationCell, Curve, sizes_up_to
from gpmbench.studies.movement import model
from gpmbench.studies.movement.paths import amount

COLUMNS = {
    **dict.fromkeys(("method", "initiator", "peer"), tsv.TEXT),
    "bytes": tsv.COUNT,
    **dict.fromkeys(("p50_us", "p99_us", "gbps", "cpu_s", "gpu_joules", "sender_cpu_s"), tsv.REAL),
    **dict.fromkeys(("link_share", "modelled_us", "modelled_gbps"), tsv.REAL),
    "round_trips": tsv.COUNT,
    **tsv.ORIGIN,
}
ROUND_TRIP_US, LINK_SHARE = 5, 0.9
"""The targets of the method `kernel`."""


def write(machine: Path, cells: Sequence[Path], directory: Path) -> None:
    from gpmbench.studies.movement.reports import figure

    facts = Machine.read(machine)
    read = raw.read_as(CommunicationCell, cells, facts)
    rows = [row for cell in read for method in INITIATORS for row in _rows(cell, method)]
    table = tsv.frame(rows, COLUMNS)
    meaning = "Points are medians. Lines are modelled: latency + bytes / bandwidth."
    peers = {"host", *table.dropna(subset="p50_us")["peer"]}
    notes = [] if "gpu" in peers else ["The path to another GPU was not measured."]
    frame = charts.frame(facts, table, {}, meaning, notes, strips=2)
    reached = table[table["peer"].isin(peers)]
    drawn = reached.assign(series=reached["method"], x=reached["bytes"], held_out=False)
    for title, value, modelled, unit in (
        ("Round trips", "p50_us", "modelled_us", "Microseconds"),
        ("Streams", "gbps", "modelled_gbps", "GB/s"),
    ):
        panel = f"{title} to the " + drawn["peer"].replace("gpu", "other GPU")
        strip = drawn.assign(panel=panel, value=drawn[value], modelled=drawn[modelled])
        figure.draw(frame, strip, "Bytes in a message", unit)
    charts.publish(directory / "communication", table, frame)


def _rows(cell: CommunicationCell, method: str) -> Iterator[dict[str, object]]:
    gap = Curve(method=method, status=cell.status, reason=cell.reason)
    curve = next((curve for curve in cell.curves if curve.method == method), gap)
    row = cell.model_dump(include=set(tsv.ORIGIN)) | curve.model_dump(exclude={"points"})
    row |= {"initiator": INITIATORS[method], "peer": cell.mode, "input": ""}
    row["label"] = f"{method} to {cell.mode}"
    sizes = sizes_up_to(cell.sizes["bytes"])
    if curve.status != "ok":
        yield from (row | {"bytes": size} for size in sizes)
        return
    trips = {point.size: point.p50_us for point in curve.points}
    streamed = {point.size: point.streamed.median for point in curve.points}
    if list(trips) != sizes or not all(time > 0 for time in [*trips.values(), *streamed.values()]):
        raise raw.lacking(cell, f"time for every size of {method}")
    trip_fit, stream_fit = model.fit(trips), model.fit(streamed)
    for size, point in zip(sizes, curve.points, strict=True):
        gbps = 1e-9 * size / streamed[size]
        yield (
            row
            | point.model_dump()
            | {
                "bytes": size,
                "gbps": gbps,
                "link_share": gbps / cell.link_gbps if cell.link_gbps else None,
                "modelled_us": trip_fit.seconds(size),
                "modelled_gbps": 1e-9 * size / stream_fit.seconds(size),
            }
        )


def overtakings(times: pd.DataFrame) -> Iterator[tuple[str, str, int]]:
    """Who overtakes whom, and at which size. `times` has a row for each size and a column for
    each method. One that leads from the first size overtakes nobody, and a tie changes nothing."""
    for pair in combinations(times, 2):
        leader = None
        for size, row in times.iterrows():
            faster, slower = sorted(pair, key=row.get)
            if row[slower] > TIE * row[faster] and faster != leader:
                leader = faster
                if size != times.index[0]:
                    yield faster, slower, size


def _tables(peer: str, rows: pd.DataFrame) -> Iterator[Table]:
    first, last = rows["bytes"].min(), rows["bytes"].max()
    ends = (f"Round trip, {amount(first)}", "p99", f"GB/s, {amount(last)}", "Of the link")
    speed = printing.new_table("Method", "Started by", *ends, title=f"Peer: {peer}")
    for method, own in rows.groupby("method", sort=False):
        small, *_, large = own.itertuples()
        trip = (printing.measured(small, us, " us") for us in (small.p50_us, small.p99_us))
        share = printing.measured(large, 100 * large.link_share, "%")
        speed.add_row(method, small.initiator, *trip, printing.measured(large, large.gbps), share)
    yield speed

    passes = printing.new_table("In", "Method", "Overtakes", "At")
    by_size = rows.pivot(index="bytes", columns="method")
    for pattern, times in {
        "round trips": by_size["p50_us"],
        "streams": 1 / by_size["gbps"],
    }.items():
        for faster, slower, size in overtakings(times):
            passes.add_row(pattern, faster, slower, amount(size))
    if passes.rows:
        yield passes

    cost = printing.new_table("A round trip by", "Of", "CPU", "Sender's CPU", "GPU energy")
    costed = rows["gpu_joules"].notna() if rows["gpu_joules"].any() else rows["bytes"] == first
    for row in rows[costed].sort_values("bytes", kind="stable").itertuples():
        cpu = map(printing.duration, (row.cpu_s, row.sender_cpu_s))
        energy = printing.measured(row, 1e3 * row.gpu_joules, " mJ")
        cost.add_row(row.method, amount(row.bytes), *cpu, energy)
    yield cost


def _verdicts(machine: Machine, rows: pd.DataFrame) -> list[str]:
    if why_not := goals.why_not_judged(machine, rows["scale"].iloc[0]):
        return [why_not]
    own = rows.query("method == 'kernel' and peer == 'host' and status == 'ok'")
    if own.empty:
        return []
    trip, share = own["p50_us"].iloc[0], own["link_share"].iloc[-1]
    met = {True: "met", False: "MISSED"}
    return [
        f"A kernel's round trip under {ROUND_TRIP_US} us: {met[trip < ROUND_TRIP_US]}. "
        f"Its largest messages at {LINK_SHARE:.0%} of the link: {met[share >= LINK_SHARE]}."
    ]


def summary(machine: Machine, table: Path) -> Summary:
    rows = tsv.read(table, COLUMNS)
    peers = rows[rows["status"] == "ok"].groupby("peer", sort=False)
    tables = [shown for peer, own in peers for shown in _tables(peer, own)]
    notes = _verdicts(machine, rows)
    return Summary.of("Who starts a transfer", machine, rows, rows["label"], tables, notes)
