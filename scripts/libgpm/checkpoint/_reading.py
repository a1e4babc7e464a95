"""Reading a checkpoint from another program, with no template and no lock."""

import ctypes
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from libgpm._arrays import Unusable
from libgpm.checkpoint import _creating, _tree
from libgpm.checkpoint._containers import name_of
from libgpm.checkpoint._description import names_in
from libgpm.checkpoint._directory import SUFFIX, Directory, is_head
from libgpm.checkpoint._file import open_file
from libgpm.checkpoint._gather import BoxFor, Gathering
from libgpm.checkpoint._kinds import Kind
from libgpm.checkpoint._libraries import find
from libgpm.checkpoint._runs import (
    Listed,
    Name,
    PoolLike,
    directory_of,
    find_entries,
    is_path,
    only_run,
    open_pool,
    pool_beside,
)
from libgpm.checkpoint._saved import MANIFEST, UNREADABLE
from libgpm.checkpoint._steps import CURRENT, SUPERSEDED, Step, choose, find_steps, numbers_of
from libgpm.device import Device
from libgpm.errors import Code, GpmError
from libgpm.pool import Pool

Result = TypeVar("Result")
_TRIES = 5
"""A writer may replace a save while it is read."""


class Run(NamedTuple):
    """What a name or a path stands for."""

    path: Path
    steps: list[Step]


def pool_of(path: Path, pool: PoolLike) -> Pool:
    return pool_beside(pool, path) if isinstance(pool, Pool) else Pool(Device(), path)


def find_run(name: Name, pool: PoolLike) -> Run:
    if is_path(name):
        return _run_at(Path(name).expanduser(), pool)
    name, opened = str(name), open_pool(pool)
    name in opened  # noqa: B015 - refuses an impossible name
    entries, unreadable = find_entries(opened, name)
    if found := only_run(entries, name):
        return _run(found[0].path, found, directory_of(opened, found[0].label))
    if entries:
        return Run(entries[0].path, [])
    if unreadable:
        raise next(iter(unreadable.values()))
    in_pool = name in opened or name + SUFFIX in opened
    return _run_at(opened.path / name if in_pool or not Path(name).exists() else Path(name), opened)


def _run(path: Path, entries: list[Listed], directory: Directory | None) -> Run:
    steps = find_steps(entries, directory)
    return Run(
        path, [step for step in steps if step.trouble or step.on_disk or step.is_all_in_pool]
    )


def _run_at(path: Path, pool: PoolLike) -> Run:
    if path.is_dir():
        heads = [it for it in path.glob(f"*{SUFFIX}") if is_head(it.name)]
        if len(heads) != 1:
            raise GpmError(
                Code.NOT_FOUND if not heads else Code.INVALID_ARGUMENT,
                f"{path} is a directory with {len(heads)} checkpoints. Name one's {SUFFIX} file.",
            )
        path = heads[0]
    folder, name = pool_of(path.parent, pool), path.name
    if name not in folder and not name.endswith(SUFFIX) and name + SUFFIX in folder:
        name += SUFFIX
    if is_head(name):
        directory = Directory(folder, name.removesuffix(SUFFIX))
        if directory.older:
            return _run(folder.path / name, [], directory)
    with open_file(folder, name) as file:
        entry = Listed.of(file)
    label = entry.label
    if label.rank == MANIFEST and entry.saves and not entry.saves[0].damaged:
        saved = entry.saves[0]
        facts = CURRENT, saved.generation, saved.id, saved.step, saved.tag
        return Run(entry.path, [Step(*facts, on_disk=(Directory(folder, label.name), saved))])
    others = find_entries(folder, label.name)[0] if label.world > 1 else []
    return _run(entry.path, [*(it for it in others if it.run == entry.run), entry], None)


def read_step(
    name: Name,
    pool: PoolLike,
    step: int | None,
    tag: str | None,
    only: list[Any] | None,
    use: Callable[[Run, Step, Gathering], Result],
    rank: int = 0,
    box_for: BoxFor = lambda *_: None,
) -> Result:
    """What `use` makes of the chosen step's first whole copy, as `rank` saved it. Sharded tensors
    are whole, unless `box_for` says otherwise."""
    for tries_left in reversed(range(_TRIES)):
        run = find_run(name, pool)
        if not (chosen := choose(run.steps, step, tag, False, run.path)):
            raise GpmError(Code.NOTHING_SAVED, f"{run.path} holds no checkpoint yet")
        troubles = [chosen[0].trouble] if chosen[0].trouble else []
        try:
            for parts in chosen[0].copies(0, 1):
                try:
                    with ExitStack() as files:
                        return use(run, chosen[0], Gathering(parts, rank, only, box_for, files))
                except GpmError as error:
                    if error.code not in (Code.DAMAGED_CHECKPOINT, *UNREADABLE):
                        raise
                    troubles.append(str(error))
        except GpmError as error:
            if error.code != Code.BUSY or not tries_left:
                raise
            continue
        older = numbers_of([it for it in run.steps if it is not chosen[0]])[:1]
        advice = "".join(f" Try step={number}, or --step {number}." for number in older)
        raise GpmError(Code.DAMAGED_CHECKPOINT, f"{'. '.join(troubles)}.{advice}")
    raise AssertionError("the last try returns or raises")


def load(
    name: Name,
    *,
    pool: PoolLike = None,
    step: int | None = None,
    tag: str | None = None,
    only: str | int | Iterable[str | int] | None = None,
    device: Any = "cpu",
) -> Any:
    """Verifies a checkpoint, and returns its state with new arrays of the library that saved them.

    `name` is a name in `pool`, or the path of a file such as `DISK/NAME.gpm`. It takes the newest
    step, or that `step` or `tag`. `only` names top-level entries; with one name the result is that
    entry. An object comes back as what its `state_dict` gave, and a sharded tensor whole.
    `device` is "cpu", or a device of PyTorch or JAX.
    """
    names = names_in(only)

    def build(_run: Run, _step: Step, gathering: Gathering) -> Any:
        return _built(gathering, gathering.described.state, device)

    state = read_step(name, pool, step, tag, names, build)
    return state[names[0]] if names and len(names) == 1 else state


def _built(gathering: Gathering, tree: Any, device: Any, verifies: bool = True) -> Any:
    """A tree with no arrays is read only if it `verifies`."""
    described = gathering.described
    firsts: dict[object, int] = {}
    first_of, hosted = {}, {}
    for path, leaf in _tree.leaves(tree):
        if isinstance(leaf, _tree.Leaf):
            kind, index = described.kinds[leaf.index], leaf.index
            tie = described.offsets[index], kind.dtype, kind.shape, kind.order
            first_of[index] = firsts.setdefault(tie if kind.size else index, index)
            try:
                if first_of[index] == index:
                    hosted[index] = _on_host(kind)
            except Unusable as why:
                raise GpmError(Code.MISMATCH, f"Cannot load {name_of(path)}: {why}.") from None
    if hosted or verifies:
        gathering.read([(index, raw) for index, (_, raw) in hosted.items()])
    arrays = {i: _moved(described.kinds[i], *hosted.pop(i), device) for i in list(hosted)}
    return _tree.build(tree, lambda index: arrays[first_of[index]])


def _on_host(kind: Kind) -> tuple[Any, NDArray[np.uint8]]:
    """A new array, and its bytes."""
    library = "torch" if _creating.library_for(kind) == "torch" else "numpy"
    array = _creating.empty(kind, library, "cpu", None)
    if not kind.size:
        return array, np.empty(0, np.uint8)
    memory = (ctypes.c_uint8 * kind.size).from_address(find(array).address)
    return array, np.frombuffer(memoryview(memory), np.uint8)


def _moved(kind: Kind, array: Any, raw: NDArray[np.uint8], device: Any) -> Any:
    library, on_host = _creating.library_for(kind), device is None or str(device) == "cpu"
    try:
        if library == "jax":
            jax = _creating.imported("jax")
            if isinstance(device, str):
                platform, _, number = device.partition(":")
                device = None if platform == "cpu" else jax.devices(platform)[int(number or 0)]
            return _creating.jax_array(kind, raw, device)
        if library == "torch":
            return array if on_host else array.to(device)
        return array if on_host or library != "cupy" else _creating.imported("cupy").asarray(array)
    except Unusable as why:
        raise GpmError(Code.MISMATCH, f"Cannot load an array: {why}.") from None


def info(
    name: Name, *, pool: PoolLike = None, step: int | None = None, tag: str | None = None
) -> dict[str, Any]:
    """What a checkpoint holds, without reading its arrays. It takes its arguments as `load` does.

    Of the run it gives `steps`, newest first, and `tags`, each with its step. Of the chosen step it
    gives `step`, `metadata`, `ranks`, and `arrays`, which has each one's `dtype` and `shape`.
    """

    def describe(run: Run, chosen: Step, gathering: Gathering) -> dict[str, Any]:
        described = gathering.described
        tags: dict[str, int] = {}
        for one in run.steps:
            if one.tag and one.standing != SUPERSEDED:
                tags.setdefault(one.tag, one.step)
        kinds = {name_of(path): described.kinds[index] for index, path in described.paths.items()}
        return {
            "steps": numbers_of(run.steps),
            "tags": tags,
            "step": chosen.step,
            "metadata": _built(gathering, described.metadata, "cpu", verifies=False),
            "ranks": gathering.world,
            "entries": list(getattr(described.state, "items", ())),
            "arrays": {key: {"dtype": it.dtype, "shape": it.shape} for key, it in kinds.items()},
        }

    return read_step(name, pool, step, tag, None, describe)
