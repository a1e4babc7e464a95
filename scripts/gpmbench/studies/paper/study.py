"""The study's targets, and the cells that each report reads."""

from pathlib import Path

from gpmbench.core.errors import UserError
from gpmbench.harness.modes import conventional, partitions_of
from gpmbench.harness.settings import Settings
from gpmbench.harness.study import CellNames, Report, Study, workload_cells
from gpmbench.harness.workload import find_workload
from gpmbench.report import paper
from gpmbench.report.raw import recorded_runs
from gpmbench.studies.paper.settings import PaperSettings
from gpmbench.studies.paper.sweeps import partition_counts


def _figure1a(settings: Settings) -> CellNames:
    stores = workload_cells(settings, paper.STORES, ["kvs"])
    return [*stores, ("speed", "table_put")] if stores else []


def _figure10(settings: Settings) -> CellNames:
    modes = paper.FIGURE10.chosen(settings.modes)
    # A recording says by itself whether the two were one configuration.
    if "gpm" in modes and settings.ddio != "switch" and not settings.replay:
        modes = [mode for mode in modes if mode != "gpm-eadr"]
    return workload_cells(settings, modes)


def _figure11a(settings: Settings) -> CellNames:
    counts = partition_counts(settings.section(PaperSettings).log_partitions)
    modes = [conventional(count) for count in counts]
    if settings.replay:
        recorded = settings.replay.glob("raw/*/*.json")
        modes = sorted({cell.stem for cell in recorded if partitions_of(cell.stem)})
    return workload_cells(settings, ["gpm", *modes], paper.subjects("figure11a"))


def _table5(settings: Settings) -> CellNames:
    """As in the paper: a native workload has nothing to undo or restore."""
    return [("table5", name) for name in settings.workloads if find_workload(name).kind != "native"]


def _claims(settings: Settings) -> CellNames:
    """The figures' cells, but for one of which the paper says nothing."""
    return [name for name in _figures(settings) if name != ("table5", "kvs_mixed")]


def _figures(settings: Settings) -> CellNames:
    return list(dict.fromkeys(name for one in FIGURES for name in REPORTS[one].cells(settings)))


def _crash_tests(settings: Settings) -> CellNames:
    """`claims` does not ask for them, since they take longer than all the figures."""
    tests = (f"{how}/{name}/gpm" for how in ("kill", "power-loss") for name in settings.workloads)
    return [("crashtest", test) for test in tests]


def _compared(settings: Settings) -> list[Path]:
    runs = list(dict.fromkeys(settings.section(PaperSettings).compare or recorded_runs()))
    if not runs:
        raise UserError("There is no run to compare.\nName some with compare=A,B.")
    return runs


REPORTS: dict[str, Report] = {
    "figure1a": Report(
        _figure1a,
        "SETs per second of gpKVS, and of key-value stores that run on the CPU and persist to the "
        "same pool. A transactional hash map on PMDK stands in for the paper's pmemkv.",
    ),
    "figure1b": Report(
        lambda s: workload_cells(s, ["cpu", "gpm"], paper.subjects("figure1b")),
        "GPM over multi-threaded CPU versions of the same programs, which persist as they go.",
    ),
    "figure3": Report(
        lambda _: [("sweeps", "persist")],
        "One buffer reaches the pool: copied and then flushed by CPU threads (cap-mm), or stored "
        "by GPU threads that fence after every 8 bytes (gpm).",
    ),
    "figure9": Report(
        lambda s: workload_cells(s, paper.FIGURE9.chosen(s.modes)),
        "How much faster than through the file system (cap-fs) each mode persists a workload. "
        "cap-tuned is not in the paper: it moves only what changed, by DMA. Checkpointing "
        "workloads are timed on their checkpoints alone.",
    ),
    "figure10": Report(
        _figure10,
        "Where the gain comes from. Under gpm-ndp kernels store and the CPU flushes. The eADR "
        "modes take the CPU's caches to be durable, and are run, not got by subtraction.",
        options=("modes",),
    ),
    "figure11a": Report(
        _figure11a,
        "Whole transactions under the hierarchical log (HCL), over the same under a conventional "
        "log, whose partitions each have a lock.",
        options=("log_partitions",),
    ),
    "figure11b": Report(
        lambda _: [("sweeps", "append")],
        "What one insert into the log takes a thread while all the others insert too.",
        options=("log_partitions",),
    ),
    "figure12": Report(
        lambda s: [*workload_cells(s, ["gpm"]), ("speed", "link")],
        "The bytes that gpm persists over its time, beside what DMA moves over the same link.",
    ),
    "table4": Report(
        lambda s: workload_cells(s, ["cap-fs", "cap-tuned", "gpm"]),
        "The bytes that a CPU-assisted mode persists over those that gpm does.",
    ),
    "table5": Report(_table5, "How long recovery takes, and how long a user waits for it."),
    "claims": Report(
        _claims,
        "A verdict on each claim, from the whole measured interval. It is reproduced within a "
        "factor of 2 of the paper's value, and of the same direction if the effect is there at "
        "another size. Values within 5% are a tie.",
        options=("log_partitions",),
        optional=_crash_tests,
    ),
    "samples": Report(
        lambda s: [name for name in _figures(s) if name[0] not in ("sweeps", "speed")],
        "Every timed sample behind the workloads' bars and Table 5.",
        plotted=False,
    ),
    "differences": Report(
        lambda s: REPORTS["samples"].cells(s),
        "This project shares no code with the artifact. These differences move the numbers.",
        plotted=False,
    ),
    "compare": Report(lambda s: REPORTS["figure9"].cells(s), recordings=_compared),
}
FIGURES = [name for name in REPORTS if name.startswith(("figure", "table"))]

STUDY = Study(
    summary="Every figure and table of the paper, a verdict on each claim, and report.html",
    settings=PaperSettings,
    groups={"figure1": ["figure1a", "figure1b"], "paper": [*FIGURES, "claims"]},
    joins_html=False,
    appendices=["differences", "samples"],
    reserved=["sweeps"],
    reports=REPORTS,
)
