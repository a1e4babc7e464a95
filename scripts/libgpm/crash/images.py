"""The pools that a power cut could leave, from the emulator's record of one run.

A *change* is the part of a store that lies in one 8-byte word, or the giving or removal of a name.
A durable change has landed. Of the others that were issued, any may have, except that changes to
the same bytes land in order.
"""

import math
from collections.abc import Container, Iterator, Sequence
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from libgpm.crash.record import NEVER, Record

Files = dict[str, bytes]
Indices = NDArray[np.intp]
NO_CHANGES: Indices = np.zeros(0, np.intp)
REPLACES = "/"
"""In the record, before the name of a file that takes the place of another."""
MANY = 10_000
"""Images are counted up to here."""


class _File(NamedTuple):
    name: str
    start: int
    """In the joined image."""
    size: int
    named: int


class _Layout:
    """Every file's bytes in one array. Before them is a word for each name: its file's number."""

    def __init__(self, record: Record, before: Files, lost: Container[str]) -> None:
        self.untouched = dict(before)
        self.files: list[_File] = []
        names = [file.name.removeprefix(REPLACES) for file in record.files]
        self.names = [name for name in dict.fromkeys(names) if name not in lost]
        self.contents = bytearray(8 * len(self.names))
        self.of_recorded: list[_File | None] = []
        self.namings: list[tuple[int, int, int]] = []
        """The place in the record's files, the name's word, and what it then holds."""
        current: dict[str, _File] = {}
        for index, (name, file) in enumerate(zip(names, record.files, strict=True)):
            if name in lost:
                self.of_recorded.append(None)
                continue
            word, size = self.names.index(name), file.size
            size = max(size, *(f.size for f in record.files[index:] if f.name == name), 0)
            anew = file.removal or file.name.startswith(REPLACES)
            if name in self.untouched:
                old = self.untouched.pop(name)
                current[name] = self._add(name, old if anew else old.ljust(size, b"\0"), 0)
                self.contents[8 * word : 8 * word + 8] = len(self.files).to_bytes(8, "little")
            if file.removal:
                self.namings.append((index, word, 0))
                current.pop(name, None)
            elif anew or name not in current or current[name].named == NEVER:
                self.untouched.pop(draft_of(name), None)
                current[name] = self._add(name, bytes(file.size if anew else size), file.named)
                if file.named != NEVER:
                    self.namings.append((index, word, len(self.files)))
            self.of_recorded.append(current.get(name))

    def _add(self, name: str, contents: bytes, named: int) -> _File:
        self.files.append(_File(name, len(self.contents), len(contents), named))
        self.contents += contents + bytes(-len(contents) % 8)
        return self.files[-1]

    def split(self, image: NDArray[np.uint8], moment: int) -> Files:
        files = dict(self.untouched)
        numbers = image[: 8 * len(self.names)].view(np.uint64).tolist()
        for number, (name, start, size, named) in enumerate(self.files, 1):
            contents = image[start : start + size]
            if number in numbers:
                files[name] = contents.tobytes()
            elif named > moment and contents.any():
                files[draft_of(name)] = contents.tobytes()
        return files


def _ranges(starts: NDArray[Any], counts: NDArray[Any]) -> Indices:
    """Each start, and the numbers that follow it."""
    ends = counts.cumsum()
    numbers: Indices = np.repeat(starts - ends + counts, counts)
    return numbers + np.arange(len(numbers))


class Images:
    """Changes are numbered in the order in which they were issued."""

    def __init__(self, record: Record, before: Files, lost: Container[str] = ()) -> None:
        """`before` is the pool as it was when the record began. `lost` files are in no image."""
        self.record = record
        self._layout = layout = _Layout(record, before, lost)
        self._initial = np.frombuffer(layout.contents, np.uint8)
        self._cut_into_changes()
        self._drop_what_changes_nothing()
        self._by_durability = np.argsort(self.durable, kind="stable")
        self._durable_in_order = self.durable[self._by_durability]
        self._base, self._in_base = self._initial.copy(), 0
        named = [file.named for file in layout.files if 0 < file.named < NEVER]
        # Any other moment leaves only images that the next of these leaves too.
        last_chances = np.unique(self.durable[self.durable <= record.end]) - 1
        self.moments: list[int] = sorted(
            {*last_chances.clip(0).tolist(), *named, *(when - 1 for when in named), record.end}
        )

    def _cut_into_changes(self) -> None:
        record, layout = self.record, self._layout
        places = [
            (f.start, min(f.named, record.end + 1)) if f else (-1, 0) for f in layout.of_recorded
        ]
        starts, named = np.array(places, np.intp).reshape(-1, 2)[record.stores["file"]].T
        columns = [
            np.arange(len(starts)),
            *(np.minimum(record.stores[when], record.end + 1) for when in ("issued", "durable")),
            starts + record.stores["offset"].astype(np.intp),
            record.stores["size"],
            record.stores["bytes_at"],
            named,
        ]
        stores = np.array([column.astype(np.intp) for column in columns]).T[starts >= 0]
        numbers, rows = np.array([number for *_, number in layout.namings], np.uint64), []
        for count, (index, slot, _) in enumerate(layout.namings):
            file = record.files[index]
            durable = min(max(file.named, file.name_durable), record.end + 1)
            rows.append((~index, file.named, durable, 8 * slot, 8, len(record.data) + 8 * count, 0))
        self._data = np.concatenate([record.data, numbers.view(np.uint8)])
        stores = np.concatenate([stores, np.array(rows, np.intp).reshape(-1, 7)])
        stores = stores[stores[:, 1].argsort(kind="stable")]
        first, end = stores[:, 3], stores[:, 3] + stores[:, 4]
        words = (end + 7) // 8 - first // 8
        word = 8 * _ranges(first // 8, words)
        store, issued, durable, first, size, at, named = np.repeat(stores.T, words, axis=1)
        self.store: Indices = store
        """Each change's place in the record's stores, or for a name ~ its place in the files."""
        self.issued: Indices = issued
        self.durable: Indices = durable
        """Past the record's end, if never."""
        self.address: Indices = np.maximum(first, word)
        self.size: Indices = np.minimum(first + size, word + 8) - self.address
        self._at: Indices = at + self.address - first
        self._named: Indices = named

    def _drop_what_changes_nothing(self) -> None:
        """First, each change is made durable no later than a later one to the same bytes."""
        addresses = _ranges(self.address, self.size)
        order = addresses.argsort(kind="stable")
        addresses, values = addresses[order], self._data[_ranges(self._at, self.size)[order]]
        change = np.repeat(np.arange(len(self.size)), self.size)[order]
        again = np.flatnonzero(addresses[1:] == addresses[:-1]) + 1
        old = self._initial[addresses]
        old[again] = values[again - 1]
        apart = addresses * (self.record.end + 2)  # so that no minimum reaches another byte
        while (self.durable[change[again - 1]] > self.durable[change[again]]).any():
            soonest = np.minimum.accumulate((apart + self.durable[change])[::-1])[::-1] - apart
            np.minimum.at(self.durable, change, soonest)
        kept = np.zeros(len(self.size), bool)
        kept[change[values != old]] = True
        for name in ("store", "issued", "durable", "address", "size", "_at", "_named"):
            setattr(self, name, getattr(self, name)[kept])
        self._mask: Indices = ((1 << self.size) - 1) << self.address % 8
        # Where all of a word's changes are to the same bytes or to others, any subset is an image.
        left = kept[change]
        addresses, masks = addresses[left], self._mask[(kept.cumsum() - 1)[change[left]]]
        uneven = (addresses[1:] == addresses[:-1]) & (masks[1:] != masks[:-1])
        self._uneven = np.isin(self.address // 8, addresses[1:][uneven] // 8)

    def replayed(self) -> Files:
        """With every store landed."""
        return self.render(self.record.end)

    def in_flight(self, moments: Sequence[int]) -> Indices:
        """How many changes are issued but not durable at each moment."""
        issued = self.issued.searchsorted(moments, "right")
        return issued - self._durable_in_order.searchsorted(moments, "right")

    def undecided(self, moment: int) -> Indices:
        """The changes that a crash may lose. A file with no name yet is truncated before it is
        used, so one version of it will do."""
        pending = self._pending(moment)
        undecided: Indices = pending[self._named[pending] <= moment]
        return undecided

    def count(self, moment: int) -> int:
        undecided = self.undecided(moment)
        if len(undecided) > MANY or 2 ** len(set(self.address[undecided] // 8)) > MANY:
            return MANY
        return min(math.prod(map(len, self._choices(undecided))), MANY)

    def losses(self, moment: int) -> Iterator[Indices]:
        """Every set of changes that a crash may lose."""
        for choice in product(*self._choices(self.undecided(moment))):
            yield np.array(sorted(chain(*choice)), np.intp)

    def every(self, moment: int) -> Iterator[Files]:
        return (self.render(moment, lost) for lost in self.losses(moment))

    def draw_loss(self, moment: int, random: np.random.Generator) -> Indices:
        """Faults hide at the edges, so besides even odds it takes nearly none, nearly all, and
        the older changes without the newest."""
        undecided = self.undecided(moment)
        count, style = len(undecided), random.integers(5)
        if style == 0:
            return undecided[: random.integers(count + 1)]
        if style <= 2:
            rare = random.random(count) < 1 / (count + 1)
            return undecided[rare if style == 1 else ~rare]
        return undecided[random.random(count) < random.random()]

    def draw(self, moment: int, random: np.random.Generator) -> Files:
        return self.render(moment, self.draw_loss(moment, random))

    def render(self, moment: int, lost: Indices = NO_CHANGES, early: Indices = NO_CHANGES) -> Files:
        """The pool without the `lost` changes. No crash has `early` ones, which are from later."""
        durable = int(self._durable_in_order.searchsorted(moment, "right"))
        if durable < self._in_base:
            self._base, self._in_base = self._initial.copy(), 0
        self._apply(self._base, self._by_durability[self._in_base : durable])
        self._in_base, image, pending = durable, self._base.copy(), self._pending(moment)
        landed = np.ones(len(self.size), bool)
        landed[lost] = False
        gaps: dict[int, int] = {}
        for change in pending[self._uneven[pending]].tolist():
            word, mask = self.address[change] // 8, self._mask[change]
            if not landed[change] or gaps.get(word, 0) & mask:
                landed[change], gaps[word] = False, gaps.get(word, 0) | mask
        self._apply(image, np.concatenate([pending[landed[pending]], early]))
        return self._layout.split(image, moment)

    def _apply(self, image: NDArray[np.uint8], changes: Indices) -> None:
        if len(changes):  # of several to one byte, the last stays
            sizes, starts = self.size[changes], self.address[changes]
            addresses = _ranges(starts, sizes)
            image[addresses] = self._data[addresses + np.repeat(self._at[changes] - starts, sizes)]

    def _pending(self, moment: int) -> Indices:
        return np.flatnonzero(self.durable[: self.issued.searchsorted(moment, "right")] > moment)

    def _choices(self, undecided: Indices) -> list[list[tuple[int, ...]]]:
        """For each word, the sets of its changes that may be lost."""
        words: dict[int, list[tuple[int, tuple[int, ...]]]] = {}
        for change in undecided.tolist():
            word, mask = int(self.address[change]) // 8, int(self._mask[change])
            earlier = words.get(word, [(0, ())])[:MANY]
            landing = [(gap, lost) for gap, lost in earlier if not gap & mask]
            words[word] = landing + [(gap | mask, (*lost, change)) for gap, lost in earlier]
        return [[lost for _, lost in choices] for choices in words.values()]


def draft_of(name: str) -> str:
    return f".{name}.draft"
