"""The README's headlines."""

from docs.figures.fields import count, duration, number, percent, row, span, text
from docs.figures.library import PEERS, best_peer, overheads, peers, state_gb
from docs.figures.paper import FIGURE9, crashes, figure9, verdicts
from docs.figures.phrases import Finding, Phrases, page
from docs.figures.record import document, speed, wall_time
from docs.figures.studies import dma_is_the_better_neighbour


@page("README.md")
def readme() -> Phrases:
    yield from _training()
    yield from _paper()


def _training() -> Phrases:
    machine = document("machine.json")
    yield f"training.md) on an {text(machine['gpu']['name'])}, with GPT-2 large"
    yield f"({number(state_gb())} GB, {number(speed('train_step'), 3)} ms a step)"
    yield Finding(
        "Every way saved to the *pool*, a directory in the host's memory",
        machine["pool_kind"] == "tmpfs",
    )
    yield row("", "LibGPM", f"The best of {count(len(peers()))} other ways")
    ours, peer, theirs = overheads(1)
    reading = number(speed("train_overhead_reading_loss"))
    yield row(
        "A save after every step slows training by",
        f"{percent(ours)}, or {reading}% if the loop reads the loss",
        f"{percent(theirs)}, `{text(peer)}`",
    )
    ours, peer, theirs = overheads(16)
    yield row("A save after every 16 steps", percent(ours), f"{percent(theirs)}, `{text(peer)}`")
    best = best_peer("cold_restore")
    ours, theirs = (state_gb() / speed(it) for it in ("cold_restore", f"cold_restore_{best}"))
    yield row(
        "A new process, with its model built, restores in",
        f"{number(ours)} s, verified",
        f"{number(theirs)} s, `{text(PEERS[best])}`",
    )


def _paper() -> Phrases:
    yield f"`figure9` takes {duration(wall_time(FIGURE9))} on an H200, with 3 samples"
    given = verdicts()
    yield (
        f"Of the paper's {count(given.total())} claims, {count(given['reproduced'])} are "
        f"reproduced, {count(given['same direction'])} hold in direction, "
        f"{count(given['contradicted'])} are contradicted and "
        f"{count(given['not testable here'])} cannot be tested"
    )
    seconds = figure9()
    beats = seconds[["cap-fs", "cap-mm"]].min(axis=1) > 1.05 * seconds["gpm"]
    yield Finding("`gpm` beats the paper's baselines on every workload", beats.all())
    tuned = seconds["cap-tuned"] / seconds["gpm"]
    yield Finding(
        f"it has {span(tuned)} times the speed, and ties or loses on most workloads",
        tuned.median() < 1.05,
    )
    yield Finding("slows other programs on the H200 [far less]", dma_is_the_better_neighbour())
    cuts, kills = crashes("power-loss"), crashes("kill")
    yield Finding(
        f"{count(cuts.crashes.sum())} simulated power cuts and {count(kills.crashes.sum())} killed "
        "processes all recovered",
        cuts.violations.sum() + kills.violations.sum() == 0,
    )
