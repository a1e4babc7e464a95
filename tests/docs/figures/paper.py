"""The pages on the paper's figures."""

from collections import Counter
from statistics import geometric_mean

import numpy as np
import pandas as pd

from docs.figures.fields import count, duration, names, number, percent, row, span, table, text
from docs.figures.library import of_link, target
from docs.figures.phrases import Finding, Phrases, page
from docs.figures.record import (
    RECORD,
    cards,
    document,
    grid,
    metric,
    one,
    report,
    rows,
    runs,
    speed,
    wall_time,
)
from gpmbench.core.timing import TIE
from gpmbench.harness.workload import workload_names
from gpmbench.studies.crashtest.subjects import KILLED

FIGURE9 = "`figure9`, 3 samples"
SMALL_CHECKPOINTS = ["DNN", "CFD"]


def figure9() -> pd.DataFrame:
    """The seconds of each workload, by its label, in each mode."""
    return grid("figure9", "label", "mode", "seconds")


def claims() -> pd.DataFrame:
    return report("claims").query("source != 'Not in the paper'")


def verdicts() -> Counter[str]:
    return Counter(claims().verdict)


def crashes(method: str) -> pd.DataFrame:
    """The tests of the modes that promise to recover."""
    return rows("crashtest", method=method, mode=["gpm", "cap-tuned"])


def commits(pattern: str) -> set[str]:
    return {document(str(path))["commit"] for path in RECORD.glob(pattern)}


@page("docs/gpmbench/results.md")
def results() -> Phrases:
    for section in (_origin, _claims, _figures, _speed, _table5, _crashtest):
        yield from section()


def _origin() -> Phrases:
    machine = document("machine.json")
    release = machine["compiler"].partition("release ")[2].partition(",")[0]
    yield Finding(
        f"h200): an {text(machine['gpu']['name'])} in a virtual machine with "
        f"{count(machine['cores'])} Xeon cores on a shared host, CUDA {text(release)}, a pool in "
        "ordinary memory (tmpfs), `standard` scale",
        "Xeon" in machine["cpu"]
        and machine["pool_kind"] == "tmpfs"
        and set(report("figure9").scale) == {"standard"},
    )
    (commit,) = commits("raw/*/*.json")
    yield f"come from commit `{text(commit[:7])}`. They used {count(len(cards('*/*')))} machines"
    samples = rows("samples", mode=list(figure9())).groupby(["workload", "mode"]).size()
    yield f"a cell of Figure 9 has {span(samples, 1)} of them"
    yield table(
        "| Run | Wall time | Machine | Commit |",
        (
            (it.run, duration(float(it.seconds)), it.machine, it.commit[:7])
            for it in runs().itertuples()
        ),
    )


def _claims() -> Phrases:
    given, obstacles = verdicts(), Counter(claims().obstacle)
    for verdict in ("reproduced", "same direction", "contradicted"):
        yield row(f"`{verdict}`", count(given[verdict]))
    yield row("`not testable here` without Optane, or with ...", count(obstacles["needs hardware"]))
    yield row("`not testable here` without a rival ...", count(obstacles["not run"]))
    yield row("`not testable here`, being too noisy", count(obstacles["too noisy"]))
    contradicted = dict(claims().query("verdict == 'contradicted'")[["claim", "decided_by"]].values)
    flushing, scaling, inserting = (
        "CAP-mm beats CAP-fs on every workload",
        "Up to 2,048 GPU threads persist faster than CPU threads",
        "CAP persists more bytes than GPM in gpDB (I)",
    )
    yield Finding("These are contradicted:", set(contradicted) <= {flushing, scaling, inserting})
    yield Finding(
        "`cap-mm` does not beat `cap-fs` where the steps are small",
        contradicted.get(flushing) in [*SMALL_CHECKPOINTS, "BFS"],
    )
    fastest = rows("figure3").groupby("mode").speedup.max()
    yield Finding(
        "persist no faster than the CPU's threads (Figure 3). More GPU threads do",
        scaling in contradicted and fastest["gpm"] > 2 * fastest["cap-mm"],
    )
    yield Finding("`cap-fs` persists no more bytes than `gpm`", inserting in contradicted)


def _figures() -> Phrases:
    seconds = figure9()
    speedups = seconds[["cap-fs", "cap-mm", "cap-tuned"]].div(seconds["gpm"], axis=0)
    yield table(
        "| Workload | Over `cap-fs` | Over `cap-mm` | Over `cap-tuned` |",
        ((label, *map(number, own)) for label, own in speedups.iterrows()),
    )
    saved = (seconds["cap-fs"] - seconds["cap-tuned"]) / (seconds["cap-fs"] - seconds["gpm"])
    yield Finding("`cap-tuned` gets that without kernel stores", (saved > 0.85).all())
    yield from _against_tuned()
    kvs = one("figure9", workload="kvs", mode="gpm")
    yield Finding("gpKVS gains far more than in the paper", kvs.speedup > 3 * kvs.paper_speedup)
    yield f"reaches {percent(speed('cpu_set') / speed('kvs_set'))} of the GPU's rate"
    logs = grid("figure11a", "partitions", "label", "speedup", log="conventional")
    yield table(
        "| Partitions | gpKVS | gpDB (U) |",
        ((count(n), number(it["gpKVS"]), number(it["gpDB (U)"])) for n, it in logs.iterrows()),
    )


def _against_tuned() -> Phrases:
    low, high = (grid("figure9", "label", "mode", f"seconds_{end}") for end in ("low", "high"))
    ahead = low.index[low["cap-tuned"] / high["gpm"] > TIE]
    yield Finding(
        "`gpm` is clearly ahead of it on the small checkpoints of DNN and CFD, where the CPU's "
        "turn matters, and on gpKVS",
        set(ahead) == {*SMALL_CHECKPOINTS, "gpKVS"},
    )
    tuned, gpm = (
        1e3 * np.array(document(f"raw/kvs/{mode}.json")["timing"]["samples"])
        for mode in ("cap-tuned", "gpm")
    )
    yield Finding(
        f"its samples took {span(tuned)} ms, against {span(gpm)} ms for `gpm`",
        tuned.max() > 1.5 * tuned.min(),
    )


def _speed() -> Phrases:
    def plain(name: str, unit: str) -> tuple[str, ...]:
        return f"`{name}`", f"{number(speed(name), 3)} {unit}", "", target(name)

    def share(name: str) -> tuple[str, ...]:
        return f"`{name}`", f"{number(speed(name), 3)} GB/s", *of_link(name)

    disk, limit = speed("disk"), speed("disk_limit")
    of_limit = f"{number(disk, 3)} GB/s, {percent(disk / limit)} of `disk_limit`"
    yield table(
        "| Metric | Value | Of the link | Target |",
        (
            ("`link`", f"{number(speed('link'), 3)} GB/s", "", ""),
            plain("kvs_set", "M SETs/s"),
            plain("db_update", "M rows/s"),
            plain("log_append", "M records/s"),
            *map(share, ("db_insert", "srad", "ps", "checkpoint", "checkpoint_dma", "restore")),
            plain("checkpoint_small", "us"),
            plain("bfs_level", "us"),
            *map(share, ("save", "load")),
            plain("save_stall", "ms a GiB"),
            ("`disk`", of_limit, "", target("disk", "{:.0%}", limit)),
        ),
    )
    yield Finding("`disk` misses its target", metric("disk").met == "no")


def _table5() -> Phrases:
    def ms(seconds: float) -> str:
        return f"{number(1e3 * seconds)} ms"

    recoveries = rows("table5")
    yield table(
        "| Workload | Recovery | Share of the run | Reopen | Reload | Process start to usable |",
        (
            (
                it.label,
                ms(it.recovery_seconds),
                f"{number(it.percent)}%",
                ms(it.reopen_seconds),
                ms(it.reload_seconds) if it.kind == "transactional" else "",
                f"{number(it.total_seconds)} s",
            )
            for it in recoveries.itertuples()
        ),
    )
    whole = set(recoveries.query("length >= paper_length").workload)
    yield Finding("Only gpDB's runs are as long as", whole == {"db_insert", "db_update"})
    undone = rows("table5", workload=["kvs", "db_update"]).percent_of_step
    yield f"takes {span(undone)}% of the time of making it"
    starting = (recoveries.python_seconds + recoveries.context_seconds) / recoveries.total_seconds
    yield Finding("Most of a user's wait is starting Python", (starting > 0.5).all())


def _crashtest() -> Phrases:
    cuts, kills, every = crashes("power-loss"), crashes("kill"), report("crashtest")
    workloads = cuts[cuts.subject.isin(report("figure9").workload)]
    images = cuts.groupby("subject").crashes.sum()
    heap = images[["heap", "heap_graph"]].sum()
    logs = images[["hierarchical_log", "conventional_log", "redo_log"]].sum()
    yield row(
        "`power-loss`, simulated",
        f"{count(cuts.crashes.sum())} distinct images",
        count(cuts.violations.sum()),
        f"At least {count(workloads.crashes.min())} of each workload in each of two modes. "
        f"{count(heap)} are of the heap, and {count(logs)} of the undo and redo logs",
    )
    yield Finding(
        row(
            "`kill`, on the H200",
            count(kills.crashes.sum()),
            count(kills.violations.sum()),
            f"{count(kills.interrupted.sum())} interrupted a transaction, checkpoint or step",
        ),
        set(kills.backend) == {"cuda"},
    )
    (commit,) = commits("raw/crashtest/kill/*/*.json")
    yield Finding(
        f"The kills cover all {count(kills.subject.nunique())} subjects that can be killed, on one "
        f"card. They are from commit `{text(commit[:7])}`",
        set(kills.subject) == {*KILLED, *workload_names()}
        and len(cards("crashtest/kill/*/*")) == 1,
    )
    mutants, caught, excused = every[["mutants", "mutants_caught", "excused"]].sum()
    yield Finding(
        f"Of {count(mutants)} mutants, {count(caught)} were caught. The other {count(excused)} are",
        mutants == caught + excused,
    )
    kvs, hs = (one("crashtest", subject=it, mode="cap-mm") for it in ("kvs", "hs"))
    yield (
        f"half written in {count(kvs.torn)} of {count(kvs.crashes)} images of gpKVS, and "
        f"{count(hs.torn)} of {count(hs.crashes)} of HS"
    )


@page("docs/gpmbench/evaluating.md")
def evaluating() -> Phrases:
    yield f"`figure9` takes {duration(wall_time(FIGURE9))} from empty results"
    seconds = figure9()
    yield Finding("`gpm` well above `cap-mm`", (seconds["cap-mm"] > 1.5 * seconds["gpm"]).all())
    large = rows("figure12", workload=["blk", "hs"]).share_of_link
    yield Finding("with BLK and HS near the link's", (large > 0.8).all())
    more = rows("table4", mode="cap-fs").set_index("workload").amplification
    rest = more.drop(["kvs", "kvs_mixed", "db_update"])
    yield (
        f"{number(more['kvs'], 3)} for gpKVS, {number(more['db_update'], 3)} for gpDB (U), "
        f"{span(rest, 3)} for gpDB (I) and the other classes"
    )
    own = len(report("claims")) - len(claims())
    yield f"{count(len(claims()))} verdicts, and {count(own)} on questions"


@page("docs/gpmbench/differences.md")
def differences() -> Phrases:
    bfs = one("figure9", workload="bfs", mode="gpm")
    yield Finding("The speedup is far below the paper's", 3 * bfs.speedup < bfs.paper_speedup)
    stores = rows("figure1a", mode=["pmdk", "rocksdb"])
    faster = (stores.throughput > 3 * stores.paper_throughput).all()
    yield Finding("On DRAM the CPU's stores are much faster", faster)


@page("docs/gpmbench/projection.md")
def projection() -> Phrases:
    speedups = grid("projection", "label", "mode", "speedup", medium="optane")
    over = speedups["gpm"] / speedups["cap-tuned"]
    yield Finding("kernel stores would not pay against a careful DMA version", over.max() < 1.1)
    yield f"modelled at {span(over)} times `cap-tuned`'s speed"
    bulk, kvs = speedups["gpm"][["gpDB (I)", "BLK", "HS", "SRAD", "PS"]], speedups["gpm"]["gpKVS"]
    yield f"at {span(bulk)} times `cap-fs`'s on bulk writes, and {number(kvs)} times on gpKVS"

    def factors(ours: str, theirs: str, **wanted: object) -> pd.Series:
        bars = rows("projection", **wanted).set_index("label").dropna(subset=theirs)
        return np.exp(np.log(bars[ours] / bars[theirs]).abs())

    def agreement(factor: pd.Series) -> tuple[str, str]:
        near = f"{count((factor <= 2).sum())} of {count(len(factor))}"
        return near, number(geometric_mean(factor))

    figure = factors("speedup", "paper_speedup", medium="optane", mode=["cap-mm", "gpm"])
    yield row("The paper's Figure 9", *agreement(figure))
    yield row("The paper's Figure 12", *agreement(factors("gbps", "paper_gbps", medium="optane")))
    dram = factors("seconds", "recorded_seconds", medium="dram")
    yield row("The [recorded run's](results.md) times", *agreement(dram))
    own = factors("speedup", "paper_speedup", medium="optane", mode="gpm")
    yield f"Of `gpm`'s, {agreement(own)[0]} are within"

    def miss(labels: str, speedup: bool, rate: bool) -> str:
        bars = rows("projection", label=labels.split(", "), medium="optane", mode="gpm")
        shown = [("speedup", "x")] * speedup + [("gbps", " GB/s")] * rate
        cells = (
            "; ".join(span(bars[side + column]) + unit for column, unit in shown)
            for side in ("", "paper_")
        )
        return row(labels, *cells)

    yield miss("BFS", speedup=True, rate=True)
    yield miss("gpKVS, gpKVS (95:5)", speedup=True, rate=False)
    yield miss("gpDB (U)", speedup=True, rate=True)
    yield miss("gpDB (I), PS", speedup=False, rate=True)
    bars = rows("projection", medium="dram").set_index("label")
    short = bars.recorded_seconds / bars.seconds
    yield (
        f"On DRAM the model is up to {number(short.max())} times too fast, and over twice on "
        f"{names(short[short > 2].index.unique())}. It leaves out"
    )
