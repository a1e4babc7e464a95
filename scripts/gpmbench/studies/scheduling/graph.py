"""Tasks, and the data that flows between them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple


class Datum(NamedTuple):
    """One version of a buffer. If no task writes it, it starts on the host."""

    buffer: str
    size: float
    """In bytes. An edge of a user's graph has its seconds here."""


class Task(NamedTuple):
    name: str
    kind: str
    size: int
    """Tasks of one kind and size take the same time."""
    inputs: tuple[int, ...]
    consumed: tuple[int, ...]
    """The inputs that it overwrites. No other task reads these."""
    outputs: tuple[int, ...]


@dataclass
class Graph:
    """Tasks and data are known by their positions. A task follows those whose outputs it reads."""

    tasks: list[Task] = field(default_factory=list)
    data: list[Datum] = field(default_factory=list)
    kept: frozenset[int] = frozenset()
    """The data that is saved to the pool."""
    newest: dict[str, int] = field(default_factory=dict)
    """Each buffer's last version."""

    def declare(self, buffer: str, size: float) -> int:
        """Adds the buffer's next version."""
        self.newest[buffer] = len(self.data)
        self.data.append(Datum(buffer, size))
        return self.newest[buffer]

    def update(self, kind: str, size: int, reads: Sequence[str], writes: Sequence[str]) -> None:
        """Adds a task that reads some buffers, and changes others in place."""
        read, consumed = (tuple(self.newest[name] for name in names) for names in (reads, writes))
        outputs = tuple(self.declare(*self.data[datum]) for datum in consumed)
        name = f"{kind} {' '.join([*reads, *writes])}"
        self.tasks.append(Task(name, kind, size, read + consumed, consumed, outputs))

    def producers(self) -> dict[int, int]:
        return {datum: index for index, task in enumerate(self.tasks) for datum in task.outputs}

    def results(self) -> frozenset[int]:
        """The kept data that no task overwrites."""
        return self.kept.intersection(self.newest.values())

    def remaining(self, saved: Collection[int]) -> "Graph":
        """The tasks that lead from the data in the pool to the results."""
        needed, tasks = set(self.results()), []
        for task in reversed(self.tasks):
            if any(datum in needed and datum not in saved for datum in task.outputs):
                tasks.append(task)
                needed.update(task.inputs)
        made = {datum for task in tasks for datum in task.outputs}
        return replace(self, tasks=tasks[::-1], kept=self.kept & made)
