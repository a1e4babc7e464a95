"""The findings of the studies beyond the paper."""

from functools import partial
from statistics import geometric_mean

import pandas as pd

from docs.figures.fields import count, goal, names, number, percent, row, size, span, table
from docs.figures.phrases import Finding, Phrases, page
from docs.figures.record import document, grid, need_one_card, one, report, rows

KIB, MIB, GIB = 2**10, 2**20, 2**30


@page("docs/gpmbench/movement.md")
def movement() -> Phrases:
    def fit(path: str) -> str:
        regimes = rows("movement_fits", path=path)
        latency, rate = regimes.modelled_latency_seconds, regimes.modelled_gb_per_second
        return f"{number(1e6 * latency.iloc[0])} us and {number(rate.iloc[-1])} GB/s"

    def rate(path: str) -> float:
        """At its largest size."""
        return float(rows("movement", path=path).sort_values("bytes").gb_per_second.iloc[-1])

    yield f"latency and rate of {fit('d2h_pool')}, and a kernel's stores with {fit('store')}"
    streams = rows("movement_injection", family="Streams to the pool")
    streams = streams[streams.bytes == streams.bytes.max()].set_index("senders").gb_per_second
    yield Finding("One stream fills the link", streams[1] > 0.9 * streams.max())
    yield Finding("costs next to nothing", rate("store_fence_4B") > 0.9 * rate("store"))
    near, far = number(rate("scatter_16MiB")), number(rate("scatter_4GiB"))
    yield f"reach {near} GB/s over 16 MiB, and {far} GB/s over 4 GiB"
    shares = rows("movement_floors", mode="gpm").set_index("label").modelled_share
    yield f"four fifths of the measured time for {names(shares[shares > 0.8].index)}, so the link"
    kvs, update = map(percent, shares[["gpKVS", "gpDB (U)"]])
    yield f"For gpKVS it is {kvs}, and for gpDB (U) {update}"

    whole = rows("movement_crossover", change="contiguous").set_index("changed_bytes")
    small, large = whole.measured_speedup.loc[: 16 * KIB], whole.measured_speedup.loc[16 * MIB :]
    yield Finding(
        f"kernel stores are {span(small)} times as fast as `cap-tuned` up to 16 KiB, and tie from",
        large.between(0.9, 1.1).all(),
    )
    scattered = rows("movement_crossover", change="scattered")
    wins = scattered.changed_bytes[scattered.measured_speedup > 1.05]
    yield Finding(
        f"they win only at middling sizes, between {size(wins.min())} and {size(wins.max())} of",
        scattered.changed_bytes.min() < wins.min() and wins.max() < scattered.changed_bytes.max(),
    )
    errors = report("movement").query("role == 'held out'").model_error.abs()
    worst = report("movement_fits").held_out_error.max()
    yield f"is {percent(errors.median())}, and the worst path's median is {percent(worst)}"
    yield f"Single sizes are off by up to {percent(errors.max())}"
    floors = rows("movement_floors", workload="kvs").set_index("mode").modelled_share
    yield f"they come out at {percent(floors['cap-fs'])} and {percent(floors['cap-mm'])} of"


def _neighbour_losses() -> pd.Series:
    cases = rows("sharing")
    return 1 - cases.groupby(["exec1", "sharing"]).p2.agg(geometric_mean)


def dma_is_the_better_neighbour() -> bool:
    losses = _neighbour_losses().unstack()
    return bool(
        losses.filter(like=":gpm", axis=0).min(axis=None)
        > 2 * losses.filter(like=":cap-tuned", axis=0).max(axis=None)
    )


@page("docs/gpmbench/sharing.md")
def sharing() -> Phrases:
    losses, tenants = _neighbour_losses(), ("checkpoint", "db_insert")
    ways = [(mode, way) for way in ("time-sliced", "mps") for mode in ("gpm", "cap-tuned")]
    for it in tenants:
        yield row(f"`{it}`", *(percent(losses[f"{it}:{mode}", way]) for mode, way in ways))
    yield Finding("DMA is the better neighbour by far", dma_is_the_better_neighbour())
    helps = (
        losses[f"{it}:gpm", "mps"] < 0.9 * losses[f"{it}:gpm", "time-sliced"] for it in tenants
    )
    yield Finding("MPS does not help the neighbour of such a kernel", not any(helps))


@page("docs/gpmbench/allocators.md")
def allocators() -> Phrases:
    need_one_card("allocators/*")

    def judged(allocator: str, operation: str, form: str = "{:g}") -> tuple[str, str]:
        it = one("allocators", test="target", allocator=allocator, operation=operation)
        return goal(form.format(it.target), it.met == "yes"), number(it["median"])

    def median(allocator: str, test: str, **wanted: object) -> float:
        wanted = {"operation": ["malloc", "write"], "allocator": allocator, "test": test} | wanted
        return float(one("allocators", **wanted)["median"])

    yield row(
        "`volatile`'s time over `bump`'s", *judged("volatile", "time over bump's", "at most {:g}")
    )
    for heap in ("volatile", "persistent"):
        yield row(f"`{heap}`'s speedup over `device`", *judged(heap, "speedup over device"))
    shares = rows("allocators", operation="least share granted")
    wanted = goal(f"{shares.target.max():g}%", set(shares.met) == {"yes"})
    yield row("The least share of a heap ...", wanted, f"{number(shares['median'].min())}%")
    ours, bump = (number(1e6 * median(it, "thread", size=64)) for it in ("volatile", "bump"))
    launch = number(1e6 * median("bump", "scaling", threads=1))
    yield f"`volatile` takes {ours} us and `bump` {bump} us, where one thread's takes {launch} us"
    mixed = partial(median, test="mixed", size=8 * KIB)
    yield f"8 KiB, `volatile` takes {number(mixed('volatile') / mixed('bump'))} times `bump`'s time"
    output = partial(median, test="output", size=4 * KIB)
    ours, theirs = (number(1e3 * output(it)) for it in ("volatile", "prefix sum"))
    yield f"it takes {ours} ms, and a prefix sum of the sizes with one allocation {theirs} ms"
    late = report("allocators").query("allocator == 'device' and status == 'timeout'").test.unique()
    yield f"too slow to finish cases of these tests: {names(f'`{it}`' for it in late)}."


@page("docs/gpmbench/dedup.md")
def dedup() -> Phrases:
    def judged(it: pd.Series, unit: str) -> tuple[str, str]:
        return goal(f"{it.target:g} {unit}", it.met == "yes"), f"{number(it.value)} {unit}"

    hashing = partial(one, "dedup", subject="sha256", chunk_bytes=4 * KIB)
    yield row("SHA-256 of data in GPU memory, ...", *judged(hashing(method="GPU"), "GB/s"))
    cores, core, host = (
        hashing(method=it).value
        for it in ("hashlib, all cores", "hashlib, one core", "GPU, data from the host")
    )
    yield row("The same by Python's hashlib, ...", "", f"{number(cores)} and {number(core)} GB/s")
    yield row("The same on the GPU, ...", "", f"{number(host)} GB/s")
    save = partial(one, "dedup", method="other chunks each step")
    yield row("The speedup of an incremental ...", *judged(save(changed_share=0.05), "times"))
    yield row("The same with every ...", "", f"{number(save(changed_share=1).value)} times")
    same = rows("dedup", subject="DNN", method="fixed, in place").value.max()
    yield row("The share of the DNN ...", "", f"{number(same)}% at most")
    kept = rows("dedup", subject="sgemm", metric="neighbour's rate kept").set_index("method").value
    yield row("The rate that ...", "", f"{number(kept['time-sliced'])}% and {number(kept['MPS'])}%")
    cpus = count(document("machine.json")["cores"])
    yield f"is then {number(host / cores)} times as fast as hashlib on all {cpus}"
    large = hashing(method="GPU", chunk_bytes=MIB).value
    yield Finding(f"the GPU falls to {number(large)} GB/s", large < hashing(method="GPU").value / 2)


@page("docs/gpmbench/lobpcg.md")
def lobpcg() -> Phrases:
    need_one_card("lobpcg/*")
    solve = partial(one, "lobpcg", part="solve")
    tiled = one("lobpcg", part="sweep", variant="tiled", footprint_ratio=4)
    share = tiled.link_share
    yield row("The product's rate ...", percent(share), goal("80% or more", share >= 0.8))
    used = tiled.matrix_gpu_bytes / tiled.budget_bytes
    yield row("The matrix's GPU memory ...", percent(used), goal("100% or less", used <= 1))
    cupy, scipy = (
        solve(variant=it).seconds / solve(variant="resident").seconds for it in ("cupy", "scipy")
    )
    yield row("The speed of a solve ...", f"{number(cupy)} times", goal("1 or more", cupy >= 1))
    cores = count(document("machine.json")["cores"])
    yield row(f"The same over SciPy's, on {cores} cores", f"{number(scipy)} times")
    saving = rows("lobpcg", part="solve").checkpoint_share.max()
    yield row("The share of a solve's ...", percent(saving), goal("2% or less", saving <= 0.02))
    small = solve(variant="tiled")
    yield f"are for {count(tiled.rows)} rows, and the solves for {count(small.rows)}"
    yield Finding(
        f"too small to fill the link in tiles, and reaches {percent(small.link_share)} of it",
        small.link_share < 0.8,
    )
    yield Finding("The GPU's lead holds, and is larger today", scipy > 4.3)
    sweep = grid(
        "lobpcg",
        "footprint_ratio",
        "variant",
        "seconds",
        part="sweep",
        variant=["tiled", "zero-copy"],
    )
    resident = one("lobpcg", part="sweep", variant="resident", footprint_ratio=1).seconds
    direct = sweep["zero-copy"] / sweep["tiled"]
    yield Finding("Tiling works, but is hardly needed", direct.max() < 1.2)
    yield f"take {span(sweep['tiled'] / resident)} times as long in tiles"
    yield f"from the host takes {span(direct)} times as long as the tiles"


@page("docs/gpmbench/safe_subset.md")
def safe_subset() -> Phrases:
    need_one_card("safe_subset/*")
    seconds = grid(
        "safe_subset", "kernel", "variant", "seconds", variant=["subset", "hand", "durable"]
    )
    share = seconds["hand"] / seconds["subset"]
    cublas = one("safe_subset", variant="cublas").seconds / seconds["subset"]["sgemm"]
    product, simple = share["sgemm"], share[["sum", "black_scholes"]]
    yield Finding("The claim holds, and the rules cost little", share.min() > 0.6)
    yield row(
        "`sgemm`, a matrix product",
        f"{percent(product)}, or {percent(cublas)} of cuBLAS",
        goal("50% or more", product >= 0.5),
    )
    yield row(
        "`sum` and `black_scholes`, ...",
        " and ".join(map(percent, simple)),
        goal("90% or more", simple.min() >= 0.9),
    )
    yield row("The other four", f"{span(100 * share.drop(['sgemm', *simple.index]))}%")
    cupy = one("safe_subset", kernel="prefix_sum", variant="cupy").seconds
    yield f"CuPy's is {number(seconds['subset']['prefix_sum'] / cupy)} times as fast"
    durable = seconds["durable"] / seconds["subset"]
    yield (
        f"`sgemm` takes {number(durable['sgemm'])} times as long, and kernels that compute little "
        f"up to {number(durable.max())} times"
    )


@page("docs/gpmbench/scheduling.md")
def scheduling() -> Phrases:
    def dada_over_heft(gpus: int, column: str) -> pd.Series:
        simulated = partial(rows, "scheduling", part="simulated", gpus=gpus)
        dada, heft = simulated(scheduler="dada", alpha=1), simulated(scheduler="heft")
        return dada.set_index("dag")[column] / heft.set_index("dag")[column]

    few, many = (dada_over_heft(gpus, "bytes_moved") for gpus in (2, 8))
    slower = dada_over_heft(8, "makespan_s")
    yield Finding(
        f"DADA moves less data if it leans fully to locality: {span(100 * few)}% of HEFT's on two "
        f"GPUs, and {span(100 * many)}% on eight",
        max(*few, *many) < 1,
    )
    yield Finding(
        f"But it scales worse. On eight GPUs HEFT is {span(slower)} times as fast",
        (slower > dada_over_heft(2, "makespan_s")).all(),
    )
    real = rows("scheduling", part="real", saves="tiles").set_index("scheduler")
    ms = {name: number(1e3 * seconds) for name, seconds in real.makespan_s.items()}
    both = real.loc[["heft", "dada"]]
    yield (
        f"on one GPU and {count(real.cores['heft'])} cores, takes {ms['heft']} ms under HEFT and "
        f"{ms['dada']} ms under DADA"
    )
    yield Finding(
        f"The GPU alone takes {ms['gpu']} ms, so the cores add little",
        both.makespan_s.min() > 0.85 * real.makespan_s["gpu"],
    )
    yield f"on the whole matrix takes {ms['whole']} ms"
    error = both.prediction_error.abs().max()
    yield f"times within {percent(error)} (target: {goal('20%', error <= 0.2)})"
    killed = one("scheduling", part="real", saves="tasks")
    yield Finding(
        f"killed with {count(killed.logged_at_kill)} of its {count(killed.tasks)} tasks saved was "
        f"finished by running the other {count(killed.run_after_kill)}",
        killed.logged_at_kill + killed.run_after_kill == killed.tasks,
    )


@page("docs/gpmbench/offload.md")
def offload() -> Phrases:
    units = {"bezier": "points on a side", "canny": "pixels on a side", "digits": "images"}
    seconds = {app: grid("offload", "size", "policy", "seconds", app=app) for app in units}
    gains = {app: it.div(it.time, axis=0).apply(geometric_mean) for app, it in seconds.items()}
    own = rows("offload", policy="time")
    yield table(
        "| Application | Break-even size | The CPU alone over `time` | The GPU alone over `time` "
        "| Worst regret of `time` |",
        (
            (
                f"`{app}`",
                f"{number(runs.break_even.iloc[0])} {units[app]}",
                *map(number, gains[app][["cpu", "gpu"]]),
                f"{count(round(100 * runs.regret.max()))}%",
            )
            for app, runs in own.groupby("app")
        ),
    )
    regret = own.regret.median()
    yield Finding(
        f"The claim holds for time.** The median regret is {count(round(100 * regret))}%, against "
        "a target (under 10%), and `time` beats both platforms alone in every application",
        regret < 0.1 and all(it[["cpu", "gpu"]].min() > 1.05 for it in gains.values()),
    )
    shares = own.groupby("app").share_offloaded
    yield Finding(
        "It keeps small sizes on the CPU, sends large ones to the GPU, and shares the work between",
        shares.first().max() < 0.25
        and shares.last().min() > 0.75
        and own.share_offloaded.between(0.1, 0.9).any(),
    )
    yield Finding(
        f"takes our Python {span(1e3 * own.planning_s)} ms for a run. That is longer than most",
        (own.planning_s > own.seconds).mean() > 0.5,
    )
    joules = rows("offload").pivot(index=["app", "size"], columns="policy", values="joules")
    worst = (joules.energy / joules.time).max()
    yield Finding(f"at worst uses {number(worst)} times the energy of `time`", worst > 1.1)


@page("docs/gpmbench/communication.md")
def communication() -> Phrases:
    trip, rate, share, cpu = (
        grid("communication", "bytes", "method", column, peer="host")
        for column in ("p50_us", "gbps", "link_share", "sender_cpu_s")
    )
    sizes = [KIB, 4 * MIB]
    joules = grid("communication", "bytes", "method", "gpu_joules", peer="host", bytes=sizes)
    yield table(
        "| Method | Round trip of 4 bytes | Stream of 64 MiB messages "
        "| GPU energy for a round trip of 1 KiB; of 4 MiB |",
        (
            (
                f"`{it}`",
                f"{number(trip[it][4])} us",
                f"{number(rate[it][64 * MIB])} GB/s",
                "; ".join(f"{number(1e3 * each)} mJ" for each in joules[it]),
            )
            for it in ("staged", "pipelined", "direct", "kernel")
        ),
    )
    quickest, filled = trip["kernel"][4], share["kernel"][64 * MIB]
    yield f"has a target ({goal('under 5 us', quickest < 5)}), and"
    yield f"its stream ({goal('90% of the link', filled >= 0.9)}), which reaches {percent(filled)}"
    staging = trip[["staged", "pipelined"]].min(axis=1) / trip["direct"]
    yield Finding("Staging never wins here", staging.min() > 0.9)
    yield Finding(
        "`direct` is level with it for small messages and far ahead for large ones",
        staging.loc[:KIB].max() < 1.15 and staging.loc[MIB:].min() > 2,
    )
    kernel = trip["kernel"] / trip["direct"]
    yield Finding("Plain stores do suit small messages", kernel.loc[:KIB].max() < 0.8)
    yield f"in round trips from {size(kernel[kernel > 1.05].index.min())} on"
    small, large = joules["kernel"] / joules["direct"]
    yield Finding(
        "The GPU's control saves energy only for small messages.** Against `direct`, it saves "
        f"{percent(1 - small)} at 1 KiB and costs {percent(large - 1)} more at 4 MiB",
        small < 0.9 and large > 1.1,
    )
    spared = 1 - (cpu["kernel"] / cpu["direct"])[sizes]
    yield f"CPU time falls by {span(100 * spared)}% at those sizes"
