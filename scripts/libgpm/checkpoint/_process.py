"""What a checkpoint must do about its process: signals, forks, threads and warnings."""

import os
import signal
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from libgpm._abi import Abi, Owner

_PACKAGE = str(Path(__file__).parents[1]) + os.sep
_SIGNALS = [int(number) for number in signal.Signals]
_OWNERS: "weakref.WeakKeyDictionary[Owner, int | None]" = weakref.WeakKeyDictionary()


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Python's handlers run afterwards, and not in the middle. They run only in the main thread."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: dict[int, Any] = {}
    handlers = {n: handler for n in _SIGNALS if callable(handler := signal.getsignal(n))}
    try:
        with ExitStack() as restore:
            for number, handler in handlers.items():
                restore.callback(_put_back, number, handler, arrived.setdefault)
                signal.signal(number, arrived.setdefault)
            yield
    finally:
        with ExitStack() as each:  # one that raises does not hide the others
            for number, frame in reversed(arrived.items()):
                each.callback(handlers[number], number, frame)


def _put_back(number: int, handler: Any, ours: Any) -> None:
    if signal.getsignal(number) == ours:
        signal.signal(number, handler)


def own(abi: Abi, address: int, free: str, needs: object = None) -> Owner:
    """An `Owner` that a forked child never frees, since it has neither the mapping nor the
    threads."""
    owner = Owner(abi, address, free, needs)
    _OWNERS[owner] = None
    return owner


def close_in_children(owner: Owner, descriptor: int | None) -> None:
    """Or a data loader's workers would hold its lock, and keep a restarted job out."""
    _OWNERS[owner] = descriptor


def _forget_in_child() -> None:
    for owner, descriptor in list(_OWNERS.items()):
        owner.abandon()
        if descriptor is not None:
            os.close(descriptor)
    _OWNERS.clear()


os.register_at_fork(after_in_child=_forget_in_child)


def is_crash_test(abi: Abi) -> bool:
    """In one, tasks are deferred, so that a seed fixes the order of all work."""
    return abi.emulated and bool(abi.get("is_interleaving"))


class Task:
    """Work on a thread of its own. A `deferred` one runs only when it is waited for."""

    def __init__(self, work: Callable[[], Any], deferred: bool = False) -> None:
        self._work: Callable[[], Any] | None = work
        self._result: Any = None
        self._failure: BaseException | None = None
        self._thread = None
        if not deferred:
            thread = threading.Thread(target=self._run, name="libgpm", daemon=True)
            try:
                thread.start()
                self._thread = thread
            except RuntimeError:
                pass  # the interpreter is ending

    @staticmethod
    def is_inside() -> bool:
        return threading.current_thread().name == "libgpm"

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def _run(self) -> None:
        work, self._work = self._work, None
        try:
            if work:
                self._result = work()
        except BaseException as error:
            self._failure = error

    def join(self) -> None:
        if self._thread:
            self._thread.join()
        else:
            self._run()

    def result(self) -> Any:
        """Waits. A failure is raised once."""
        self.join()
        try:
            if self._failure:
                raise self._failure
        finally:
            self._failure = None
        return self._result


def warn(message: str) -> None:
    """At the line of the program that called the library."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)
