"""A checkpoint as a safetensors file."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, TensorSpec, serialize_file

from libgpm.checkpoint import _containers, _tree
from libgpm.checkpoint._gather import Gathering
from libgpm.checkpoint._kinds import Kind
from libgpm.checkpoint._reading import Run, read_step
from libgpm.checkpoint._runs import Name, PoolLike
from libgpm.checkpoint._steps import Step
from libgpm.errors import Code, GpmError

_MAGIC = b"LibGPM\r\n"
_BIG_ENDIAN = {">c8", *(f">{kind}{size}" for kind in "iuf" for size in (2, 4, 8))}


def export(
    name: Name,
    output: Path,
    pool: PoolLike = None,
    step: int | None = None,
    tag: str | None = None,
    only: list[str] | None = None,
) -> None:
    """Tied arrays are written under each of their names. The step, the metadata and the values
    that are not arrays go into the file's own metadata, as JSON. With one name in `only`, the names
    in that entry lose its prefix."""

    def write(run: Run, chosen: Step, gathering: Gathering) -> None:
        _write(run, chosen, gathering, output, skip=int(len(only or ()) == 1))

    read_step(name, pool, step, tag, only, write)


def _write(run: Run, step: Step, gathering: Gathering, output: Path, skip: int) -> None:
    described = gathering.described
    leaves = {path[skip:] or path: leaf for path, leaf in _tree.leaves(described.state)}
    arrays = {path: leaf.index for path, leaf in leaves.items() if isinstance(leaf, _tree.Leaf)}
    values = {path: leaf for path, leaf in leaves.items() if path not in arrays}
    if "__metadata__" in (names := _names(arrays)):
        raise GpmError(Code.INVALID_ARGUMENT, "Safetensors keeps the name __metadata__ for itself")
    firsts = {described.offsets[index]: index for index in arrays.values()}
    raws = {at: np.empty(described.kinds[index].size, np.uint8) for at, index in firsts.items()}
    gathering.read([(index, raws[at]) for at, index in firsts.items()])
    kinds = [described.kinds[index] for index in arrays.values()]
    data = [_elements(described.kinds[i], raws[described.offsets[i]]) for i in arrays.values()]
    tensors = dict(zip(names, map(_spec, names, kinds, data), strict=True))
    named = dict(zip(_names(values), map(_plain, values.values()), strict=True))
    texts = {"step": step.step, "metadata": _plain(described.metadata), "values": named}
    header = {key: json.dumps(value) for key, value in texts.items()}
    write_safetensors(tensors, header, run.path, output)


def write_safetensors(
    tensors: dict[str, TensorSpec], header: dict[str, str], source: Path, output: Path
) -> None:
    """The file appears whole or not at all, and replaces none of LibGPM's."""
    try:
        _require_replaceable(source, output)
        with TemporaryDirectory(dir=output.parent, prefix=".libgpm-") as directory:
            (draft := Path(directory, "draft")).touch()
            mode = draft.stat().st_mode  # the umask's, which safetensors does not keep
            serialize_file(tensors, draft, header | {"format": "pt"})
            draft.chmod(mode)
            draft.replace(output)
    except (OSError, SafetensorError) as error:
        why = getattr(error, "strerror", None) or error
        raise GpmError(Code.IO, f"Cannot write {output}: {why}") from error


def _names(paths: Collection[_containers.Path]) -> list[str]:
    names = [_containers.name_of(p).encode(errors="backslashreplace").decode() for p in paths]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise GpmError(Code.INVALID_ARGUMENT, f"Joined with dots, two names would be {twice[0]!r}")
    return names


def _plain(tree: Any) -> Any:
    return as_json(_tree.build(tree, lambda _: "an array"))


def as_json(value: Any) -> Any:
    """With only the types that JSON has. A value of any other becomes text."""
    if isinstance(value, Enum):
        return as_json(value.value)
    if value is None or isinstance(value, int | float | str):
        return value
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        keys = (key if isinstance(key, str) else json.dumps(as_json(key)) for key in value)
        return dict(zip(keys, map(as_json, value.values()), strict=True))
    if hasattr(value, "tolist"):
        return as_json(value.tolist())
    is_listed = isinstance(value, Collection) and not isinstance(value, bytes | bytearray | range)
    return list(map(as_json, value)) if is_listed else str(value)


def _spec(name: str, kind: Kind, elements: NDArray[Any]) -> TensorSpec:
    dtype = np.dtype(kind.dtype[1:]).name if kind.dtype in _BIG_ENDIAN else kind.dtype
    try:
        return TensorSpec(
            dtype=dtype, shape=kind.shape, data_ptr=elements.ctypes.data, data_len=elements.nbytes
        )
    except (SafetensorError, UnicodeError) as error:
        raise GpmError(
            Code.INVALID_ARGUMENT,
            f"Cannot export {name!r}: safetensors has no type {kind.dtype!r}. "
            "Read it with libgpm.load, and convert it there.",
        ) from error


def _require_replaceable(source: Path, output: Path) -> None:
    if output.is_file():
        with output.open("rb") as found:
            if found.read(len(_MAGIC)) == _MAGIC:
                itself = source.exists() and output.samefile(source)
                what = "the checkpoint itself" if itself else "a LibGPM file"
                raise GpmError(Code.INVALID_ARGUMENT, f"{output} is {what}. Use another path.")
    elif output.exists():
        raise GpmError(Code.INVALID_ARGUMENT, f"{output} is not a plain file. Use another path.")


def _elements(kind: Kind, raw: NDArray[np.uint8]) -> NDArray[Any]:
    """In C's order, and little-endian."""
    if not kind.size:
        return raw
    if kind.dtype in _BIG_ENDIAN and np.dtype(kind.dtype).itemsize == kind.element_size:
        raw = raw.view(kind.dtype).byteswap().view(np.uint8)
    return np.ascontiguousarray(kind.elements(raw))
