"""The pages on the speed of the library's checkpoints and table."""

import math
from collections.abc import Iterable

from docs.figures.fields import goal, number, percent, row, span, table, text
from docs.figures.phrases import Finding, Phrases, page
from docs.figures.record import document, metric, need_one_card, one, report, rows, speed

PEERS = {
    "dcp": "torch.distributed.checkpoint",
    "torch_checkpointing": "torch-checkpointing",
    "torch": "torch.load",
    "safetensors": "safetensors",
}
"""By the ending of their metrics, what restores their saves."""


def peers() -> list[str]:
    """The endings of those that the record has."""
    named = report("speed").metric
    return [it.removeprefix("first_save_") for it in named if it.startswith("first_save_")]


def best_peer(rate: str) -> str:
    return max(peers(), key=lambda peer: speed(f"{rate}_{peer}"))


def overheads(interval: int, job: str = "GPT-2") -> tuple[float, str, float]:
    """What saves add to training with LibGPM, the peer with which they add least, and that."""
    slowdown = rows("slowdown", job=job, interval=interval).set_index("method").slowdown
    others = slowdown[~slowdown.index.str.startswith("libgpm")]
    peer = others.idxmin().removesuffix(".async_save")
    return slowdown["libgpm, overlap"] - 1, peer, others.min() - 1


def state_gb() -> float:
    return float(document("raw/speed/restart.json")["items"]) / 1e9


def target(name: str, form: str = "{:,.0f}", per: float = 1) -> str:
    """A metric's target, in units of `per`."""
    return goal(form.format(metric(name).target / per), metric(name).met == "yes")


def of_link(name: str) -> tuple[str, str]:
    """A rate's share of the link's, and its target. It has neither if two machines gave them."""
    if math.isnan(share := metric(name).share_of_link):
        return "", ""
    return percent(share), target(name, "{:.0%}", speed("link"))


def samples(cells: Iterable[str]) -> str:
    counts = (len(document(f"raw/speed/{it}.json")["timing"]["samples"]) for it in cells)
    return span(counts, 1)


@page("docs/gpmbench/training.md")
def training() -> Phrases:
    cells = ("training", "restart", "many_tensors")
    for cell in cells:
        need_one_card(f"speed/{cell}*")
    yield (
        f"the median of its samples: {samples(cells)} for LibGPM, and "
        f"{samples(f'{it}_peers' for it in cells)} for each peer"
    )
    compared = (
        ("train_overhead", "%", "{:g} or less"),
        ("cold_restore", "GB/s", "{:g}"),
        ("first_save", "GB/s", "{:g}"),
        ("many_tensors_stall", "ms", "{:g} or less"),
    )
    yield table(
        row("Metric", "Unit", "LibGPM", "Target", *(f"`_{peer}`" for peer in peers())),
        (
            [f"`{name}`", unit, number(speed(name)), target(name, form)]
            + [number(speed(f"{name}_{peer}")) for peer in peers()]
            for name, unit, form in compared
        ),
    )
    ours, peer, theirs = overheads(16)
    yield Finding("A save after every step is the peers' worst case", overheads(1)[2] > theirs)
    yield f"LibGPM costs {percent(ours)} and the best peer, `{text(peer)}`, {percent(theirs)}."
    blocks = min(speed(f"train_overhead_{it}") for it in ("torch", "safetensors")) / 100
    yield Finding("a sixteenth of that cost is still more", blocks / 16 > theirs)
    step, copy = (number(speed(it), 3) for it in ("train_step", "train_copy"))
    yield row("`train_step`, `train_copy`", f"{step} ms, {copy} ms")
    held = number(speed("train_gpu_memory"))
    yield row("`train_gpu_memory`", f"{held} MiB", target("train_gpu_memory", "{:g} MiB or less"))
    reading, snapshot, blocking = (
        number(speed(f"train_overhead_{it}")) for it in ("reading_loss", "snapshot", "blocking")
    )
    yield row("`train_overhead_reading_loss`", f"{reading}%")
    yield row("`train_overhead_snapshot`, `_blocking`", f"{snapshot}%, {blocking}%")
    yield row("`cold_restore_full_gpu`", f"{number(speed('cold_restore_full_gpu'))} GB/s")
    yield f"two moments, has {number(state_gb(), 3)} GB"
    short = one("slowdown", job="Perceptron", method="libgpm, overlap", interval=1)
    yield Finding(
        f"Its step takes {number(1e3 * short.step_seconds)} ms and its copy "
        f"{number(1e3 * short.copy_seconds)} ms, so a save after every step costs it "
        f"{percent(short.slowdown - 1)}, and one after every 16 steps "
        f"{percent(overheads(16, 'Perceptron')[0])}",
        short.step_seconds < short.copy_seconds,
    )


@page("docs/libgpm/table.md")
def hash_table() -> Phrases:
    def rate(name: str) -> str:
        return f"{number(speed(name), 3)} M/s"

    judged = ("table_put", "table_get")
    others = ("table_put_pipelined", "table_put_pageable", "table_put_volatile", "table_insert")
    for name in judged + others:
        yield row(f"`{name}`", "...", rate(name), *([target(name)] if name in judged else []))
    share, wanted = of_link("table_put_wide")
    wide = f"{number(speed('table_put_wide'), 3)} GB/s" + (
        f", {share} of the link" if share else ""
    )
    yield row("`table_put_wide`", "...", text(wide), wanted or text("none"))
    recover = number(speed("table_recover"))
    yield row("`table_recover`", "...", f"{recover} s", target("table_recover", "{:g} s"))
    stores = ("kvs_set", "cpu_set", "rocksdb_set")
    yield row(", ".join(f"`{it}`" for it in stores), "...", ", ".join(map(rate, stores)))
    cells = (*judged, *others, "table_put_wide", "table_recover")
    yield f"Each `table_` value is the median of {samples(cells)} samples"


@page("docs/libgpm/checkpoints.md")
def checkpoints() -> Phrases:
    yield Finding("It gets there at the speed of the *link*", speed("save") > 0.8 * speed("link"))
    every = one("dedup", method="other chunks each step", changed_share=1)
    yield Finding("then hashing only adds to the time", every.value < 1)
