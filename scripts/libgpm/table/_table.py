"""`Table`: opening one, and its calls."""

import operator
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from libgpm._abi import Owner
from libgpm._arrays import Unusable
from libgpm._binding import has_gpu
from libgpm.checkpoint._libraries import Found
from libgpm.checkpoint._process import close_in_children, own, warn
from libgpm.checkpoint._runs import PoolLike, open_pool
from libgpm.device import Device
from libgpm.errors import Code, GpmError
from libgpm.pool import Pool
from libgpm.table._file import Format, TableFile
from libgpm.table._operands import Operands, delivered, type_name


class Table:
    """Opens the table `name` in `pool`, or creates it. With no name it has no file.

    A call of `put`, `add` or `erase` is a batch, which a crash leaves whole or not at all. It is
    durable on return or, with `wait=False`, once the next batch or `wait` has returned.

    A new table needs a `capacity`, and by default holds one float32 for each key. An existing one
    grows to a larger `capacity`, and refuses another `value_shape` or `dtype`.
    """

    def __init__(
        self,
        name: str | None,
        *,
        capacity: int | None = None,
        value_shape: int | Sequence[int] | None = None,
        dtype: Any = None,
        pool: PoolLike = None,
    ) -> None:
        self._device = Device(pool._abi.path) if isinstance(pool, Pool) else _own_device()
        self._abi, self._lock = self._device._abi, threading.Lock()
        capacity = None if capacity is None else _size("capacity", capacity)
        shape = None if value_shape is None else _shape(value_shape)
        dtype = None if dtype is None else type_name(dtype)
        if name is None:
            handle = self._create(None, "", capacity, shape, dtype)
        else:
            pool = open_pool(pool, self._device)
            if name in pool:
                _require_format(pool, name, shape, dtype)
                handle = self._abi.get("table_open", pool._handle, name, capacity or 0)
            else:
                handle = self._create(pool, name, capacity, shape, dtype)
        self._owner: Owner | None = own(self._abi, handle, "table_close")
        if name is not None:
            close_in_children(self._owner, self._abi.get("table_keep_from_children", handle))
        self._format = Format.of(self._owner, "table_format")
        self.name, self.emulated = name, self._device.emulated
        self.capacity, self.dtype, self.value_shape = self._format[:3]

    def _create(
        self,
        pool: Pool | None,
        name: str,
        capacity: int | None,
        shape: tuple[int, ...] | None,
        dtype: str | None,
    ) -> int:
        if capacity is None and pool:
            missing = f"There is no table {pool.path / name}. Give a capacity to create it."
            raise GpmError(Code.NOT_FOUND, missing)
        lengths = np.array(shape or (), np.uint64)
        made_for = capacity or 0, dtype or "float32", lengths.tobytes(), len(lengths)
        return self._abi.get("table_create", pool._handle if pool else 0, name, *made_for)

    def put(self, keys: Any, values: Any, *, wait: bool = True, stream: Any = None) -> None:
        """Of several values for one key, the last wins."""
        self._write("table_put", keys, values, stream, bool(wait))

    def add(self, keys: Any, deltas: Any, *, wait: bool = True, stream: Any = None) -> None:
        """All the deltas of a key are added to its value. A missing key starts at zero."""
        self._write("table_add", keys, deltas, stream, bool(wait))

    def erase(self, keys: Any, *, wait: bool = True, stream: Any = None) -> None:
        """Keys that the table lacks are passed over."""
        operands = Operands(self._device)
        with _using("keys"):
            given = operands.keys(keys)
        with self._open() as handle:
            ordered = self._stream(handle, operands, stream)
            self._abi.call("table_erase", handle, given.address, _count(given), ordered, bool(wait))

    def get(
        self, keys: Any, *, out: tuple[Any, Any] | None = None, stream: Any = None
    ) -> tuple[Any, Any]:
        """The values, and whether each key was found, in new arrays like `keys` or in the two of
        `out`. A missing key gets zeros."""
        operands = Operands(self._device)
        with _using("keys"):
            given = operands.keys(keys)
        with _using("arrays for the results"):
            shape = given.kind.shape
            if out is None:
                values = self._new_values(operands, keys, shape)
                found = operands.result(keys, "bool", 1, shape)
            else:
                values = operands.output(out[0], self.dtype, shape + self.value_shape)
                found = operands.output(out[1], "bool", shape)
            with self._open() as handle:
                arrays = given.address, values.address, found.address, _count(given)
                self._abi.call("table_get", handle, *arrays, self._stream(handle, operands, stream))
            return out or (delivered(values, keys), delivered(found, keys))

    def items(self, *, like: Any = None) -> tuple[Any, Any]:
        """All keys, as int64, and their values, in no particular order. They are NumPy's arrays, or
        of the library and the device of the array `like`."""
        with self._open() as handle:
            return self._items(handle, like)

    def __len__(self) -> int:
        return self._sizes()[0]

    def __bool__(self) -> bool:
        return True

    @property
    def sequence(self) -> int:
        """How many batches are committed. It waits for the last."""
        with self._open() as handle:
            return self._abi.get("table_sequence", handle)

    @property
    def log_bytes(self) -> int:
        """What opening the table would read now."""
        return self._sizes()[1]

    @property
    def written_bytes(self) -> int:
        """All that has been written to its file."""
        return self._sizes()[2]

    def wait(self) -> None:
        """Until every batch is durable."""
        _ = self.sequence

    def view(self) -> bytes:
        """A kernel's `gpm::TableView` argument. It waits for the last batch."""
        with self._open() as handle:
            return self._abi.view("table_view", handle)

    def state_dict(self) -> dict[str, Any]:
        """A copy of the table in the host's memory, for a checkpoint."""
        with self._open() as handle:
            keys, values = self._items(handle, None)
            sequence = np.array(self._abi.get("table_sequence", handle), np.uint64)
        return {"keys": keys, "values": values, "sequence": sequence}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replaces the contents and `sequence`, atomically and durably."""
        if not isinstance(state, Mapping) or set(state) != {"keys", "values", "sequence"}:
            raise GpmError(Code.MISMATCH, "A table's state has keys, values and a sequence.")
        sequence = _size("sequence", state["sequence"])
        self._write("table_replace", state["keys"], state["values"], None, sequence)

    def close(self) -> None:
        """Waits for the last batch, and frees the GPU's memory and the file's lock."""
        with self._lock:
            owner, self._owner = self._owner, None
            if owner and owner.is_alive:
                try:
                    self._abi.get("table_sequence", owner.address)
                finally:
                    owner.abandon()
                    close_in_children(owner, None)
                    self._abi.call("table_close", owner.address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            self.close()
        except GpmError:
            if failure is None:
                raise

    @contextmanager
    def _open(self) -> Iterator[int]:
        if self._owner and not self._owner.is_alive:
            raise GpmError(Code.INVALID_ARGUMENT, "A forked child cannot use its parent's table.")
        with self._lock:
            if self._owner is None:
                raise GpmError(Code.INVALID_ARGUMENT, "The table is closed.")
            yield self._owner.address

    def _sizes(self) -> list[int]:
        with self._open() as handle:
            return self._abi.query("table_sizes", handle, results=3)

    def _write(self, call: str, keys: Any, values: Any, stream: Any, last: int) -> None:
        operands = Operands(self._device)
        with _using("keys"):
            given = operands.keys(keys)
        with _using("values"):
            data = operands.values(values, self.dtype, given.kind.shape + self.value_shape)
        with self._open() as handle:
            ordered = self._stream(handle, operands, stream)
            self._abi.call(call, handle, given.address, data.address, _count(given), ordered, last)

    def _items(self, handle: int, like: Any) -> tuple[Any, Any]:
        operands, count = (
            Operands(self._device),
            self._abi.query("table_sizes", handle, results=3)[0],
        )
        with _using("items"):
            keys = operands.result(like, "int64", 8, (count,))
            values = self._new_values(operands, like, (count,))
            ordered = self._stream(handle, operands, None)
            self._abi.call("table_items", handle, keys.address, values.address, ordered)
            return delivered(keys, like), delivered(values, like)

    def _new_values(self, operands: Operands, like: Any, shape: tuple[int, ...]) -> Found:
        size = self._format.element_size
        return operands.result(like, self.dtype, size, shape + self.value_shape)

    def _stream(self, handle: int, operands: Operands, chosen: Any) -> int:
        """One that follows all the work on the arrays."""
        for found in operands.found:
            is_placed = found.kind.on_gpu and found.kind.size
            if is_placed and not self._abi.get("table_shares_gpu", handle, found.address):
                raise GpmError(Code.INVALID_ARGUMENT, "The arrays and the table are on two GPUs.")
        first, *others = dict.fromkeys(operands.streams.handles(chosen))
        for other in others:
            self._abi.call("order", other, first)
        return first


def _own_device() -> Device:
    device = Device() if has_gpu() else Device.emulator()
    if device.emulated:
        warn("There is no GPU for the table, so it runs in the emulator: correctly, and slowly.")
    return device


@contextmanager
def _using(what: str) -> Iterator[None]:
    try:
        yield
    except Unusable as why:
        raise GpmError(Code.INVALID_ARGUMENT, f"Cannot use the {what}: {why}.") from None


def _count(keys: Found) -> int:
    return keys.kind.size // 8


def _size(name: str, given: Any) -> int:
    try:
        if 0 <= (number := operator.index(given)) < 2**64:
            return number
    except TypeError:
        pass
    raise GpmError(Code.INVALID_ARGUMENT, f"A table's {name} takes whole numbers, not {given!r}.")


def _shape(given: Any) -> tuple[int, ...]:
    lengths = given if isinstance(given, Sequence) else [given]
    return tuple(_size("value_shape", length) for length in lengths)


def _require_format(
    pool: Pool, name: str, shape: tuple[int, ...] | None, dtype: str | None
) -> None:
    with TableFile(pool, name) as file:
        held = file.format
    if shape not in (None, held.value_shape) or dtype not in (None, held.dtype):
        raise GpmError(
            Code.MISMATCH,
            f"The table {file.path} holds {held.dtype} values of the shape {held.value_shape}.\n"
            "Open it with those, or use another name.",
        )
