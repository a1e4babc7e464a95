"""A process's life from an empty or crashed pool to the end, and what its recovery must give."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np

from gpmbench.core.errors import WrongAnswer
from gpmbench.core.timing import Stopwatch
from gpmbench.core.verify import digest
from gpmbench.harness.modes import open_store
from gpmbench.harness.modes.mode import Opener
from gpmbench.harness.modes.store import Store
from gpmbench.harness.state import Overwrites, Span
from gpmbench.harness.trial import resume
from gpmbench.harness.workload import Workload
from libgpm import Pool
from libgpm.crash.run import NOTHING


class Watcher(Protocol):
    def committing(self, mark: int) -> None: ...

    def acknowledged(self, mark: int) -> None: ...


class Watched:
    """A store that tells a watcher what it has promised. The last commit is left to `finish`."""

    def __init__(self, store: Store, watcher: Watcher, last: int) -> None:
        self._store, self._watcher, self._last = store, watcher, last

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def commit(self, mark: int, spans: Sequence[Span] = (), **details: Any) -> None:
        previous = self._store.in_flight
        self._watcher.committing(mark)
        self._store.commit(mark, spans, **details)
        landed = previous
        if self._store.in_flight is None and mark != self._last:
            self._store.device.stream.wait()
            landed = mark
        if landed is not None:
            self._watcher.acknowledged(landed)


def live(workload: Workload[Any], store: Store, watcher: Watcher) -> None:
    """Recovers whatever the pool holds, and runs to the end."""
    clock = Stopwatch(workload.device)
    mark = resume(workload, store, clock)
    watcher.acknowledged(mark)
    workload.run(cast(Store, Watched(store, watcher, workload.final_mark)), clock, mark)
    store.finish()
    watcher.acknowledged(workload.final_mark)


class Snapshots:
    def __init__(self, workload: Workload[Any], store: Store) -> None:
        self._workload, self._store = workload, store
        self.digests: dict[int, str] = {}

    def committing(self, mark: int) -> None:
        pass

    def acknowledged(self, mark: int) -> None:
        self.digests[mark] = digest(self._workload.answer(self._store.saved()))


def uncrashed(workload: Workload[Any], directory: Path) -> dict[int, str]:
    """The digest of every commit, from a cap-mm run whose answer matches the reference."""
    store = open_store("cap-mm", workload.device, Pool(workload.device, directory), workload.state)
    snapshots = Snapshots(workload, store)
    live(workload, store, snapshots)
    workload.verify(store.saved())
    return snapshots.digests


class Judge:
    """Raises `WrongAnswer` for a violation; a `GpmError` from recovery is one too."""

    def __init__(
        self, workload: Workload[Any], opener: Opener, pool: Pool, commits: dict[int, str]
    ) -> None:
        self._workload, self._opener, self._pool, self._commits = workload, opener, pool, commits

    def open(self) -> Store:
        """As a new process would: nothing of the state is left in GPU memory."""
        for array in self._workload.state.arrays.values():
            array.fill_bytes(0xA5)
        return self._opener(self._workload.device, self._pool, self._workload.state)

    def recover(self, acknowledged: int) -> int:
        """Recovers twice. Each time the pool and the GPU must hold one whole commit, the same."""
        first, second = (self._recover_once(acknowledged) for _ in range(2))
        if first != second:
            raise WrongAnswer(f"one recovery gave commit {first}, and the next gave {second}")
        return first

    def finish(self, watcher: Watcher) -> None:
        store = self.open()
        live(self._workload, store, watcher)
        saved = store.saved()
        if saved.mark != self._workload.final_mark or not self._is_whole(store):
            raise WrongAnswer("the resumed run did not end with an uncrashed run's answer")

    def _recover_once(self, acknowledged: int) -> int:
        store = self.open()
        mark = store.recover(Stopwatch(self._workload.device))
        require_kept(mark, acknowledged)
        if mark not in self._commits:
            raise WrongAnswer(f"recovery gave mark {mark}, which no commit has")
        has_initial_state = isinstance(store.state.protocol, Overwrites) and acknowledged != NOTHING
        if mark or has_initial_state:
            if not self._is_whole(store):
                raise WrongAnswer(f"recovery gave commit {mark}, but the pool holds other data")
            for name, saved in store.saved().arrays.items():
                if not np.array_equal(store.state.arrays[name].get().view("u1"), saved.view("u1")):
                    raise WrongAnswer(f"after recovery the GPU's {name} differs from the pool's")
        return mark

    def _is_whole(self, store: Store) -> bool:
        saved = store.saved()
        return digest(self._workload.answer(saved)) == self._commits[saved.mark]


def require_kept(mark: int, acknowledged: int) -> None:
    if mark < acknowledged:
        raise WrongAnswer(f"commit {acknowledged} was acknowledged, but recovery gave {mark}")
