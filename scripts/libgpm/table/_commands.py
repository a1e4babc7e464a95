"""What the `libgpm` command does with tables. Each returns the command's status."""

import json
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import TensorSpec

from libgpm.checkpoint._commands import printable
from libgpm.checkpoint._export import write_safetensors
from libgpm.checkpoint._runs import pool_and_name
from libgpm.errors import Code, GpmError
from libgpm.pool import Pool
from libgpm.table._file import TableFile


def find(name: str, pool: Path) -> TableFile | None:
    """By its name in the pool, or its path. None unless its header shows it to be a table."""
    try:
        return TableFile(*pool_and_name(name, pool))
    except GpmError:
        return None


def summary(pool: Pool, name: str) -> str | None:
    """For a list of the pool. None if it is not a table."""
    try:
        with TableFile(pool, name) as file:
            return "table: {} keys after {} batches".format(*file.size_and_sequence())
    except GpmError as error:
        return {Code.DAMAGED_LOG: "table: damaged", Code.BUSY: "table: in use"}.get(error.code)


def show(file: TableFile) -> int:
    facts = dict(zip(("keys", "sequence"), file.size_and_sequence(), strict=True))
    for key, value in ({"path": str(file.path)} | facts | file.format._asdict()).items():
        print(f"{key}: {json.dumps(value)}")
    return 0


def verify(file: TableFile) -> int:
    path = printable(file.path)
    try:
        file.verify()
    except GpmError as error:
        if error.code != Code.DAMAGED_LOG:
            raise
        print(f"{path}: DAMAGED")
        return 1
    print(f"{path}: batch {file.size_and_sequence()[1]}: whole")
    return 0


def delete(file: TableFile) -> int:
    file.pool.remove(file.path.name)
    return 0


def export(file: TableFile, output: Path) -> int:
    """The arrays `keys` and `values`, with the sequence in the file's own metadata."""
    keys, values = file.items()
    kinds: dict[str, tuple[NDArray[Any], str, tuple[int, ...]]] = {
        "keys": (keys, "int64", ()),
        "values": (values, file.format.dtype, file.format.value_shape),
    }
    tensors = {
        name: TensorSpec(
            dtype=dtype, shape=(len(keys), *shape), data_ptr=data.ctypes.data, data_len=data.nbytes
        )
        for name, (data, dtype, shape) in kinds.items()
    }
    write_safetensors(tensors, {"sequence": str(file.size_and_sequence()[1])}, file.path, output)
    return 0
