"""Matching a saved tree with the live state. Planning changes nothing that the program can see."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np

from libgpm._arrays import Unusable, is_jax, is_torch
from libgpm.checkpoint import _tree
from libgpm.checkpoint._containers import Container, Path, ReadOnlyMapping, container_of, name_of
from libgpm.checkpoint._filling import Filling
from libgpm.checkpoint._flatten import SCALARS
from libgpm.checkpoint._generators import Accessors, accessors_of
from libgpm.checkpoint._kinds import Kind
from libgpm.checkpoint._libraries import Found, is_array, is_in_read_only_memory
from libgpm.checkpoint._tree import Branch, Leaf, Member
from libgpm.errors import Code, GpmError


@dataclass
class Load:
    """An object that is to be given its state."""

    path: Path
    accessors: Accessors
    before: Any
    exact: bool
    """It is given only what matches its live state."""
    state: Any = None
    unfit: dict[Path, tuple[Found, Kind, str]] = field(default_factory=dict)
    """Its live arrays that cannot take what was saved: each with the saved kind, and why not."""


class Plan:
    """A part of the state belongs to the nearest object above it, called its owner, or to none. An
    owner is given the saved tree, whatever its shape, and may refuse. The rest must match.

    Unless it is `strict`, what does not match is left alone, and named in `skipped`. `refusals`
    counts how often each object has refused its state already.
    """

    def __init__(
        self,
        filling: Filling,
        held: dict[int, tuple[Any, Any]],
        strict: bool,
        refusals: dict[Path, list[str]],
        file: object,
    ) -> None:
        self._filling, self._held, self._strict = filling, held, strict
        self._refusals, self._file = refusals, file
        self.loads: list[Load] = []
        self.edits: list[tuple[Container, dict[Any, Any]]] = []
        """The containers that change, each with its new items."""
        self._met: dict[int, tuple[Container, dict[Any, Any]]] = {}
        """The same for those that do not change too, by their ids."""
        self.skipped: list[str] = []

    def match(self, state: Any, saved: Any, only: Collection[Any] | None) -> None:
        if only is not None:
            state_of = self._held[id(state)][1] if accessors_of(state) else state
            live = container_of(state_of)
            assert live
            if lacking := [name for name in only if name not in live.items]:
                raise mismatch(self._file, f"it has no entry {lacking[0]}")
            kept = {key: _KEEP for key in live.items if key not in only}
            saved = Branch("dict", kept | saved.items, True, {})
        if self._merge(state, saved, (), None) is not state:
            raise GpmError(
                Code.INVALID_ARGUMENT,
                "Cannot restore the state: it is read-only. Put it into a dict.",
            )

    def _differs(self, path: Path, why: str, live: Any = None) -> Any:
        if self._strict:
            raise mismatch(self._file, why)
        self.skipped.append(name_of(path))
        return live

    def _merge(self, live: Any, saved: Any, path: Path, owner: Load | None) -> Any:
        """What is to stand in the place of `live`."""
        if saved is _KEEP:
            return live
        if type(live) in SCALARS and type(saved) in SCALARS:
            return saved
        if is_array(live):
            return self._array(live, saved, path, owner)
        if accessors := accessors_of(live):
            return self._object(live, accessors, saved, path)
        container = container_of(live)
        if container and isinstance(saved, Branch) and _is_like(container, saved):
            return self._container(container, saved, path, owner)
        if _must_match(owner) and saved is not None and (not path or _holds_arrays(live)):
            return self._differs(path, f"{_named(path)} was saved as something else", live)
        return _like(live, saved, self._filling.build(saved, path))

    def _object(self, live: Any, accessors: Accessors, saved: Any, path: Path) -> Any:
        refusals = self._refusals.get(path, [])
        if len(refusals) > 1:
            return self._differs(path, refusals[0], live)
        before = self._held[id(live)][1] if id(live) in self._held else accessors.get()
        load = Load(path, accessors, before, exact=bool(refusals))
        load.state = self._merge(before, saved, path, load)
        self.loads.append(load)
        return live

    def _array(self, live: Any, saved: Any, path: Path, owner: Load | None) -> Any:
        name = _named(path)
        if is_jax(live):
            return self._filling.build(saved, path, like=live)
        if not isinstance(saved, Leaf):
            if saved is not None and _must_match(owner):
                return self._differs(path, f"the array {name} was not saved", live)
            return self._filling.build(saved, path)
        try:
            found = self._filling.find(live)
        except Unusable as why:
            if owner:
                return self._filling.build(saved, path)
            raise GpmError(Code.INVALID_ARGUMENT, f"Cannot restore {name}: {why}.") from None
        kind = self._filling.kind(saved.index)
        if why_not := _difference(name, found.kind, kind) or self._tie(found, saved.index, path):
            if _must_match(owner):
                return self._differs(path, why_not, live)
            assert owner
            owner.unfit[path[len(owner.path) :]] = found, kind, why_not
            return self._filling.build(saved, path)
        if not found.writable or is_in_read_only_memory(found):
            if owner and not is_torch(live):
                return self._filling.build(saved, path)
            raise GpmError(Code.INVALID_ARGUMENT, f"Cannot restore {name}: the array is read-only.")
        self._filling.in_place(found, saved.index, path)
        return live

    def _tie(self, found: Found, index: int, path: Path) -> str:
        other = self._filling.rival(found, index)
        return "" if other is None else f"{_named(path)} is now tied to {_named(other)}"

    def _container(self, live: Container, saved: Branch, path: Path, owner: Load | None) -> Any:
        theirs = saved.items
        if live.is_sequence and saved.form == "numbered":
            theirs = dict(sorted(theirs.items()))
        fixed = live.has_fixed_keys
        if live.items.keys() != theirs.keys():
            if fixed and not _must_match(owner):
                return self._filling.build(saved, path)
            is_structure = not path or fixed or saved.has_arrays or _holds_arrays(live.node)
            is_unused = not live.items and (live.is_sequence or owner)
            if _must_match(owner) and is_structure and not is_unused:
                theirs = self._common(live, theirs, path)
        items = {
            key: self._merge(live.items.get(key), child, (*path, key), owner)
            for key, child in theirs.items()
        }
        same_keys = items.keys() == live.items.keys()
        changed = [key for key, item in items.items() if item is not live.items.get(key, _KEEP)]
        if isinstance(live, ReadOnlyMapping) and not owner:
            values = changed or [key for key, item in items.items() if type(item) in SCALARS]
            if values or not same_keys:
                raise GpmError(
                    Code.INVALID_ARGUMENT,
                    f"Cannot restore {_named((*path, *values[:1]))}: "
                    "the mapping that holds it is read-only.",
                )
        if owner or not live.is_mutable:
            return live.node if same_keys and not changed and not owner else live.rebuilt(items)
        if saved.has_arrays and same_keys:
            items = {key: items[key] for key in live.items}
        # The program may have other names for a list or a dict, so it is changed in place. One that
        # stands in two places cannot take two different contents.
        first = self._met.setdefault(id(live.node), (live, items))[1]
        if first is items and (changed or list(items) != list(live.items)):
            self.edits.append((live, items))
        return live.node if first is items or _same(first, items) else live.rebuilt(items)

    def _common(self, live: Container, theirs: dict[Any, Any], path: Path) -> dict[Any, Any]:
        for key in theirs.keys() - live.items.keys():
            leaves = [at for at, it in _tree.leaves(theirs[key], (*path, key)) if type(it) is Leaf]
            why = f"it lacks the {'array' if leaves else 'entry'} "
            why += name_of(leaves[0] if leaves else (*path, key))
            if not live.items and path:
                why += (
                    ". Give an optimiser itself, and not its state_dict(). "
                    "An entry that is filled later starts as None"
                )
            self._differs((*path, key), why)
        for key in live.items.keys() - theirs.keys():
            self._differs((*path, key), f"{name_of((*path, key))} was not saved")
        return {key: theirs.get(key, _KEEP) for key in live.items}


_KEEP = object()
"""In a saved tree, it leaves the live entry as it is."""


def mismatch(file: object, why: str) -> GpmError:
    return GpmError(
        Code.MISMATCH,
        f"The state does not fit the checkpoint {file}: {why}.\nNothing was overwritten. Build the "
        "state as it was saved, or restore what matches with strict=False, or use another name.",
    )


def _named(path: Path) -> str:
    return name_of(path) or "the state"


def _must_match(owner: Load | None) -> bool:
    return owner is None or owner.exact


def _is_like(live: Container, saved: Branch) -> bool:
    if saved.form == "numbered":
        return not live.is_sequence or saved.items.keys() == set(range(len(saved.items)))
    if not live.is_sequence or not saved.is_sequence:
        return live.is_sequence == saved.is_sequence
    return (
        saved.has_arrays
        or isinstance(live.node, tuple) == (saved.form == "tuple")
        or (_holds_arrays(live.node))
    )


def _holds_arrays(live: Any) -> bool:
    if type(live) in SCALARS:
        return False
    if is_array(live) or accessors_of(live):
        return True
    container = container_of(live)
    return container is not None and any(map(_holds_arrays, container.items.values()))


def _difference(name: str, live: Kind, saved: Kind) -> str:
    def part(kind: Kind) -> object:
        return (
            kind.shape,
            kind.shard.start if kind.shard and kind.size else (0,) * len(kind.shape),
        )

    for what, now, was in (
        ("type", live.dtype, saved.dtype),
        ("shape", live.whole_shape, saved.whole_shape),
        ("part", part(live), part(saved)),
        ("size in bytes", live.size, saved.size),
    ):
        if now != was:
            return f"{name} has the {what} {now}, and was saved with {was}"
    return ""


def _like(live: Any, saved: Any, value: Any) -> Any:
    """The value with the type that only the live state shows, if that loses nothing."""
    if isinstance(live, Enum) and (isinstance(saved, Member) or type(saved) in SCALARS):
        return value if isinstance(value, Enum) else _tree.member_of(type(live), value)
    if isinstance(live, np.generic) and type(value) is type(live.item()):
        with np.errstate(all="ignore"):
            try:
                converted = type(live)(value)
            except (OverflowError, ValueError):
                return value
        is_nan = isinstance(value, float) and math.isnan(value)
        return converted if is_nan or converted.item() == value else value
    return value


def _same(first: dict[Any, Any], second: dict[Any, Any]) -> bool:
    def is_same(a: Any, b: Any) -> bool:
        if a is b or is_array(a) or is_array(b):
            return a is b
        containers = container_of(a), container_of(b)
        if containers[0] and containers[1]:
            return type(a) is type(b) and _same(containers[0].items, containers[1].items)
        return type(a) is type(b) and bool(a == b)

    return first.keys() == second.keys() and all(is_same(first[k], second[k]) for k in first)
