"""A violation in words: the stores that were lost, the one that relied on them, and the remedy."""

from dataclasses import dataclass
from typing import Literal

from libgpm.crash.culprits import Culprits
from libgpm.crash.images import REPLACES
from libgpm.crash.record import DMA, KERNEL, NONE
from libgpm.crash.run import Run
from libgpm.crash.symbols import Line, Symbols

Kind = Literal["kernel", "dma", "host", "name"]


@dataclass(frozen=True)
class Store:
    kind: Kind
    line: Line | None
    """In the program, or in LibGPM if no line of the program's is known."""
    file: str
    offset: int
    """From the start of the file."""
    size: int
    kernel: str = ""
    block: int = 0
    thread: int = 0
    """Both count through all dimensions, x first."""

    @property
    def where(self) -> str:
        return str(self.line or "an unknown line")

    def __str__(self) -> str:
        if self.kind == "name":
            return f"the directory's entry for {self.file}"
        who = {
            "kernel": f"kernel {self.kernel}, block {self.block}, thread {self.thread}",
            "dma": "a copy by the GPU",
            "host": "the host",
        }[self.kind]
        return f"{who}: {self.size} bytes at offset {self.offset} of {self.file}"


@dataclass
class Finding:
    message: str
    """How recovery failed."""
    seed: int
    replay: str = ""
    """Names the crash, for `replay`."""
    lost: tuple[Store, ...] = ()
    """The fewest stores that were found to make the difference."""
    not_yet_made: bool = False
    """The run made them only after the crash point."""
    survivor: Store | None = None
    advice: str = ""

    @property
    def lines(self) -> tuple[object, ...]:
        """Findings with the same lines are one."""
        lost = sorted({store.where for store in self.lost})
        return *lost, self.survivor and self.survivor.where

    def describe(self) -> list[str]:
        text = []
        label = "not yet made" if self.not_yet_made else "lost"
        for where in dict.fromkeys(store.where for store in self.lost):
            stores = [store for store in self.lost if store.where == where]
            text += _entry(
                label, stores[0], f", and {len(stores) - 1:,} more" if stores[1:] else ""
            )
        if self.survivor:
            text += _entry("survived", self.survivor)
        return [*text, f"  remedy: {self.advice}"] if self.advice else text


def _entry(label: str, store: Store, more: str = "") -> list[str]:
    source = store.line.text() if store.line else ""
    return [f"  {label}: {store.where}: {source}", f"    {store}{more}"]


class Explanation:
    def __init__(self, run: Run, symbols: Symbols, culprits: Culprits) -> None:
        self._run, self._symbols, self._culprits = run, symbols, culprits
        self._record, self._images = run.record, run.images

    def finding(self, message: str, seed: int, replay: str) -> Finding:
        crash, lost, survivor, _ = self._culprits
        one_of_each = {int(self._images.store[change]): change for change in lost.tolist()[::-1]}
        return Finding(
            message,
            seed,
            replay,
            tuple(map(self._store, sorted(one_of_each.values()))),
            bool(len(lost)) and bool(self._images.issued[lost[0]] > crash.moment),
            None if survivor is None else self._store(survivor),
            self._advice(),
        )

    def _line(self, *sites: int) -> Line | None:
        lines = [
            line
            for site in sites
            for line in self._symbols.lines(self._record.sites[site].tolist())
        ]
        return next((line for line in lines if not line.in_library), lines[0] if lines else None)

    def _kernel(self, work: int) -> str:
        address = int(self._record.works[work]["kernel"])
        return self._record.kernel_names[work] or (self._symbols.kernel(address) if address else "")

    def _store(self, change: int) -> Store:
        index = int(self._images.store[change])
        site, work, block, thread = self._run.origins[change].tolist()
        if index < 0:
            name = self._record.files[~index].name.removeprefix(REPLACES)
            return Store("name", self._line(site), name, 0, 0)
        _, _, offset, size, _, file, source = self._record.stores[index].tolist()
        name = self._record.files[file].name.removeprefix(REPLACES)
        kind: Kind = "kernel" if source == KERNEL else "dma" if source == DMA else "host"
        if work == NONE:
            return Store(kind, self._line(site), name, offset, size)
        queued = int(self._record.works[work]["site"])
        line, kernel = self._line(site, queued), self._kernel(work)
        return Store(kind, line, name, offset, size, kernel, block, thread)

    def _work(self, work: int) -> str:
        line, kernel = self._line(int(self._record.works[work]["site"])), self._kernel(work)
        return (f"kernel {kernel}" if kernel else "the copy") + (
            f" (queued at {line})" if line else ""
        )

    def _advice(self) -> str:
        crash, lost, survivor, after_promise = self._culprits
        if survivor is None and not after_promise:
            if crash.moment:
                return "Recovery fails under some orders of its own work, so look for a race in it."
            return "A crash can come before the run has created anything. Let recovery accept that."
        then = (
            "the acknowledgement that follows" if survivor is None else self._store(survivor).where
        )
        if len(lost) == 0:
            return self._overtaking() or (
                f"Recovery fails from {then} on, even if no store is lost. Check what it stores."
            )
        change = int(lost[0])
        if survivor is not None and self._images.issued[change] == self._images.issued[survivor]:
            return (
                "Only 8 aligned bytes land at once, so a crash can tear this store. "
                "Write it elsewhere and commit it with one word, or log the old value first."
            )
        made = self._images.issued[change] <= crash.moment
        steps = self._wait_for(change, then) + (self._persist(change, then) if made else [])
        return " ".join(steps or self._reorder(change, then))

    def _same(self, change: int, *fields: str) -> bool:
        origins, survivor = self._run.origins, self._culprits.survivor
        return survivor is not None and all(
            origins[f][change] == origins[f][survivor] for f in fields
        )

    def _wait_for(self, change: int, then: str) -> list[str]:
        """If the lost store's work was queued in time, but nothing waited for it."""
        survivor, moment = self._culprits.survivor, self._culprits.crash.moment
        work = int(self._run.origins["work"][change])
        if (
            work == NONE
            or self._same(change, "work")
            or self._record.works[work]["queued"] > moment
        ):
            return []
        other = NONE if survivor is None else int(self._run.origins["work"][survivor])
        recorded, by_dma = self._record.works[work], self._store(change).kind == "dma"
        if other == NONE and recorded["waited"] > moment:
            return [f"Wait for {self._work(work)} before {then}, as with cudaStreamSynchronize."]
        if other != NONE and (recorded["ended"] > moment or by_dma):
            return [
                f"Nothing makes {self._work(other)} wait for {self._work(work)}. "
                "Put them in one stream, or order them with an event."
            ]
        return []

    def _persist(self, change: int, then: str) -> list[str]:
        store = self._store(change)
        between = f"after {store.where} and before {then}"
        if store.kind == "name":
            return [f"Sync the directory {between}."]
        if store.kind == "host":
            return [f"Flush these bytes {between}: gpm_persist(address, size) or Region::persist."]
        if store.kind == "dma":
            return []
        fence = "a system fence (gpm_persist(), gpm::persist() or __threadfence_system())"
        if self._same(change, "work", "block", "thread"):
            return [f"Put {fence} {between}."]
        if self._same(change, "work", "block"):
            return [f"Put __syncthreads() and then {fence} {between}."]
        if self._same(change, "work"):
            return [
                f"Each block needs {fence} after {store.where}, and only the last block to get "
                f"there may go on to {then}, as with gpm::persist_grid."
            ]
        if (
            self._images.durable[change]
            < self._record.works[self._run.origins["work"][change]]["ended"]
        ):
            return []
        return [f"A kernel's end makes nothing durable: put {fence} {between}."]

    def _reorder(self, change: int, then: str) -> list[str]:
        store = self._store(change)
        if (
            store.kind == "kernel"
            and self._same(change, "work")
            and not self._same(change, "block", "thread")
        ):
            barrier = (
                "__syncthreads() and a system fence"
                if self._same(change, "block")
                else "gpm::persist_grid"
            )
            return [
                f"{then} does not wait until the other threads are past {store.where}. "
                f"Put {barrier} between them."
            ]
        return [
            f"{then} comes before {store.where}, on which it relies. Make that store first and "
            "persist it or, if both must change at once, log the old values.",
            *filter(None, [self._overtaking()]),
        ]

    def _overtaking(self) -> str:
        """The last work that stored to the pool before older work, on another stream, had ended."""
        works = self._run.origins["work"][self._images.issued <= self._culprits.crash.moment]
        for work in dict.fromkeys(works[works != NONE].tolist()[::-1]):
            if (other := int(self._record.works[work]["overtook"])) != NONE:
                return (
                    f"Nothing makes {self._work(work)} wait for {self._work(other)}, and it ran "
                    "first. If it needs that one's results, use one stream or an event."
                )
        return ""
