"""Which of the pool's saves the disk still needs, and the thread that writes them."""

import threading
from collections.abc import Callable

from libgpm.checkpoint._disk import Disk
from libgpm.checkpoint._process import Task, is_crash_test
from libgpm.checkpoint._saved import Saved
from libgpm.errors import Code, GpmError


class Backlog:
    """The disk gets each tagged save, and otherwise the newest, so a slow disk skips steps."""

    def __init__(self, disk: Disk) -> None:
        self.disk = disk
        self.prunes = False
        """Set at the first save: a run that only restores deletes nothing."""
        self.has_written = False
        self._changed = threading.Condition()
        self._saves: list[Saved] = []
        """Those that every rank holds and the disk lacks, oldest first."""
        self._held: set[int] = set()
        """The slots that the thread is reading, or may choose to."""
        self._task: Task | None = None
        self._is_serving = False
        self._failure: BaseException | None = None

    @property
    def is_idle(self) -> bool:
        return not self._saves

    def hold(self, saves: list[Saved]) -> None:
        """They are written after the next `offer`."""
        with self._changed:
            self._saves += saves

    def offer(self, saves: list[Saved]) -> None:
        with self._changed:
            self.hold(saves)
            self._start()

    def _start(self) -> None:
        if self._saves and not self._is_serving:
            self._is_serving = True
            self._task = Task(self._serve, is_crash_test(self.disk.directory.pool._abi))

    def _serve(self) -> None:
        try:
            while self._write_next():
                pass
        except Exception as error:
            with self._changed:
                self._failure, self._is_serving = error, False
                self._held.clear()
                self._changed.notify_all()

    def _write_next(self) -> bool:
        with self._changed:
            if not self._saves:
                self._is_serving = False
                return False
            options = [it for it in self._saves if it.tag or it in self._saves[-2:]]
            self._held = {saved.slot for saved in options}
        offers = self.disk.peers.gather([saved.id for saved in options])
        common = [saved for saved in options if all(saved.id in ids for ids in offers)]
        chosen = next((saved for saved in common if saved.tag), common[-1] if common else None)
        self._hold({chosen.slot} if chosen else set())
        if chosen:
            try:
                self.disk.write(chosen, self.prunes)
            except GpmError as error:
                if error.code == Code.DAMAGED_CHECKPOINT:
                    self._drop(lambda saved: saved.id == chosen.id)
                raise
            except OSError as error:
                raise GpmError(Code.IO, f"Cannot use {error.filename}: {error.strerror}") from error
            self._drop(lambda saved: saved.generation <= chosen.generation)
            self._hold(set())
            self.has_written = True
        return True

    def _hold(self, slots: set[int]) -> None:
        with self._changed:
            self._held = slots
            self._changed.notify_all()

    def _drop(self, is_done: Callable[[Saved], bool]) -> None:
        with self._changed:
            self._saves = [saved for saved in self._saves if not is_done(saved)]

    def take_slot(self, preferred: list[int]) -> int:
        """The first of these that the disk does not need. It waits for one if it must."""
        while True:
            with self._changed:
                needed = self._held | {saved.slot for saved in self._saves if saved.tag}
                if free := [slot for slot in preferred if slot not in needed]:
                    self._saves = [saved for saved in self._saves if saved.slot != free[0]]
                    return free[0]
                self.check()
                self._start()
                if self._task and self._task.is_running:
                    self._changed.wait()
                    continue
            self.settle()

    def check(self) -> None:
        """Raises, once, what a write has failed with."""
        try:
            if self._failure:
                raise self._failure
        finally:
            self._failure = None

    def settle(self) -> None:
        """Until no write is going on, whatever became of it."""
        if self._task:
            self._task.join()

    def forget(self) -> None:
        self.settle()
        self._saves = []

    def drain(self) -> None:
        """Until it needs none of the entry's slots."""
        self.settle()
        self.check()
        if any(saved.tag for saved in self._saves):
            self.flush()
        self._saves = []

    def flush(self) -> None:
        """Until the disk holds all that was offered. After a failure it tries again, unless there
        are other ranks, which would not know to."""
        self.settle()
        self.check()
        if self._saves and self.disk.peers.world > 1:
            raise GpmError(Code.IO, f"Step {self._saves[-1].step} has not reached the disk.")
        with self._changed:
            self._start()
        self.settle()
        self.check()
