"""The quantities that claims are about. Each comes from verified cells, or raises Untestable."""

from collections.abc import Sequence
from pathlib import Path

from gpmbench.core.results import Machine, Timing
from gpmbench.report import raw
from gpmbench.report.interval import Interval, rate
from gpmbench.studies.crashtest.findings import Findings
from gpmbench.studies.paper.reports import figure3, figure10, figure11a, figure11b, table4, table5
from gpmbench.studies.paper.reports.verdicts import NEEDS_HARDWARE, NOT_RUN, TOO_NOISY
from gpmbench.studies.paper.results import SweepCell

PAPER_SETS_PER_SET = 16
"""gpKVS's table has 2^25 sets, and a batch 2^21 SETs."""


class Untestable(Exception):
    """Why this run cannot tell, with the status of the cell that is to blame, if one is."""

    def __init__(self, reason: str, status: str = "ok", obstacle: str = NOT_RUN) -> None:
        super().__init__(reason)
        self.reason, self.status, self.obstacle = reason, status, obstacle


class Evidence:
    def __init__(self, machine: Machine, paths: Sequence[Path], log_partitions: int) -> None:
        self.machine = machine
        crashes = [path for path in paths if path.parents[2].name == "crashtest"]
        self.crashes = [Findings.read(path) for path in crashes]
        paths = [path for path in paths if path not in crashes]
        self.cells: dict[tuple[str, str], SweepCell] = {}
        # A recovery has the workload and the mode of another cell, and no answer in common with it.
        if recoveries := [path for path in paths if path.parent.name == "table5"]:
            self.cells |= {
                (c.workload, "recovery"): c for c in raw.read_as(SweepCell, recoveries, machine)
            }
        if others := [path for path in paths if path not in recoveries]:
            self.cells |= {(c.workload, c.mode): c for c in raw.read_as(SweepCell, others, machine)}
        self.scale = next(iter(self.cells.values())).scale
        self.log_partitions = log_partitions
        self.partitions, self.headline = figure11a.counts(self.cells.values(), log_partitions)

    def label(self, workload: str) -> str:
        return next((c.label for c in self.cells.values() if c.workload == workload), workload)

    def on_persistent_memory(self) -> bool:
        """With stores that reach it, and do not stop in the CPU's cache."""
        durable = any(c.mode == "gpm" and c.durability == "power" for c in self.cells.values())
        return durable and "dax" in self.machine.pool_kind

    def pays_for_ddio(self) -> bool:
        """Whether gpm ran with DDIO off, as the paper's GPM did. Otherwise it is its GPM-eADR."""
        return any(c.mode == "gpm" and c.ddio == "off" for c in self.cells.values())

    def cell(self, workload: str, mode: str) -> SweepCell:
        if (cell := self.cells.get((workload, mode))) is None:
            raise Untestable(f"The cell {workload} {mode} is not part of this run.", "unavailable")
        if cell.status != "ok":
            raise Untestable(f"{cell.label} {mode} {cell.status}: {cell.reason}", cell.status)
        return cell

    def _timed(self, *names: tuple[str, str]) -> list[tuple[SweepCell, Timing]]:
        """A cell that failed is named before one that is only missing."""
        for name in names:
            if name in self.cells:
                self.cell(*name)
        timed = [(cell, cell.timing) for name in names if (cell := self.cell(*name)).timing]
        if any(len(timing.samples) < 2 for _, timing in timed):
            raise Untestable("One sample has no interval. Use repeats=3 or more.", "ok", TOO_NOISY)
        if not raw.share_machine(first := timed[0][0], last := timed[-1][0]):
            raise Untestable(
                f"{first.label} and {last.label} were measured on different machines. "
                "Measure both on one."
            )
        return timed

    def speedup(self, workload: str, mode: str, over: str) -> Interval:
        (_, fast), (_, slow) = self._timed((workload, mode), (workload, over))
        return Interval.of(slow).over(Interval.of(fast))

    def eadr_speedup(self, workload: str, over: str) -> Interval:
        gpm, eadr = (self.cells.get((workload, mode)) for mode in ("gpm", "gpm-eadr"))
        if eadr and (gpm is None or figure10.has_own_eadr(gpm, eadr)):
            return self.speedup(workload, "gpm-eadr", over)
        if over == "gpm":
            self.cell(workload, "gpm")
            reason = "gpm and gpm-eadr are one configuration here. See ddio=switch."
            raise Untestable(reason, "ok", NEEDS_HARDWARE)
        return self.speedup(workload, "gpm", over)

    def fence_over_flush(self, workload: str) -> Interval:
        speedup = self.speedup(workload, "gpm", "gpm-ndp")
        if self.cell(workload, "gpm").ddio != "off" or self.cell(workload, "gpm-ndp").ddio != "on":
            reason = (
                "In the paper gpm pays for DDIO being off, and gpm-ndp does not. Here gpm-ndp is "
                "gpm and a flush that buys nothing, so it can hardly win. See ddio=switch."
            )
            raise Untestable(reason, "ok", NEEDS_HARDWARE)
        return speedup

    def throughput_over(self, store: str) -> Interval:
        timed = self._timed(("kvs", "gpm"), ("kvs", store))
        ours, theirs = (rate(raw.count(cell, "items"), timing) for cell, timing in timed)
        return ours.over(theirs)

    def bandwidth_percent(self, workload: str, of: str) -> Interval:
        timed = self._timed((workload, "gpm"), (of, "gpm"))
        part, whole = (rate(raw.count(cell, "bytes_persisted"), timing) for cell, timing in timed)
        return part.over(whole).times(100)

    def scaling(self, mode: tuple[str, int | None], over: tuple[str, int | None]) -> Interval:
        """Between two of Figure 3's points. With no threads given, the mode's fastest of the
        numbers of threads that the paper has."""
        ((cell, _),) = self._timed(("persist", "gpm"))
        timings = figure3.timings(cell)
        points = {name: Interval.of(timings[name]) for name in figure3.PUBLISHED if name in timings}

        def seconds(series: str, threads: int | None) -> Interval:
            found = [t for (s, n), t in points.items() if s == series and threads in (None, n)]
            if not found:
                raise Untestable(f"The sweep has no point of {series} with {threads} threads.")
            return min(found)

        return seconds(*over).over(seconds(*mode))

    def insert_partitions(self) -> tuple[list[int], int]:
        """Those of Figure 11b's conventional logs, and its headline."""
        cell = self.cells.get(("append", "gpm"))
        measured = figure11b.advantages(cell) if cell else {}
        return figure11a.with_headline(measured, self.log_partitions)

    def insert_speedup(self, partitions: int) -> Interval:
        ((cell, _),) = self._timed(("append", "gpm"))
        return figure11b.mean(figure11b.advantages(cell)[partitions])

    def amplification(self, workload: str) -> Interval:
        cap, gpm = self.cell(workload, "cap-fs"), self.cell(workload, "gpm")
        batch = gpm.sizes.get("batch", 0)
        if workload == "kvs" and gpm.sizes.get("sets") != PAPER_SETS_PER_SET * batch:
            raise Untestable(
                "The ratio follows the table's size over a batch's, which here is not the "
                "paper's. It is at scale=small and above."
            )
        return Interval.exactly(table4.amplification(cap, gpm))

    def recovery_percent(self, workload: str) -> Interval:
        ((cell, _),) = self._timed((workload, "recovery"))
        if not table5.has_papers_length(cell):
            raise Untestable(
                "The share falls as a run grows, and this one is shorter than the paper's. "
                "Use scale=paper."
            )
        return table5.percent(cell, "run")

    def undo_percent(self, workload: str) -> Interval:
        ((cell, _),) = self._timed((workload, "recovery"))
        return table5.percent(cell, "step")

    def recovered_percent(self, workload: str) -> Interval:
        """Of the crash tests' killed processes and simulated power cuts."""
        tests = [test for test in self.crashes if (test.subject, test.mode) == (workload, "gpm")]
        violations = sum(test.violations for test in tests)
        if not violations and not any(test.interrupted for test in tests):
            raise Untestable("It needs the kill tests. Build crashtest first.", "unavailable")
        return Interval.exactly(100 - 100 * violations / sum(test.crashes for test in tests))

    def describe_crashes(self) -> str:
        kills, cuts = (
            sum(test.crashes for test in self.crashes if test.method == method)
            for method in ("kill", "power-loss")
        )
        return f"All of {kills:,} killed processes and {cuts:,} simulated power cuts recovered."
