"""File locks, which the kernel frees however their holder ends."""

import fcntl
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from gpmbench.core.errors import UserError


def take(path: Path, *, exclusive: bool = True, waiting_for: str = "") -> int:
    """Waits for the lock on a file or directory. Closing the returned descriptor frees it."""
    descriptor = os.open(path, os.O_RDONLY)
    mode = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        if waiting_for:
            print(f"Waiting for {waiting_for}{_holders(path)}.", file=sys.stderr, flush=True)
        fcntl.flock(descriptor, mode)
    return descriptor


def _holders(path: Path) -> str:
    """The other processes that have the file open. Another user's cannot be seen."""
    name, found = str(path.resolve()), []
    for process in psutil.process_iter(["open_files"]):
        if process.pid != os.getpid() and name in (
            f.path for f in process.info["open_files"] or ()
        ):
            found.append(str(process.pid))
    return f" (process {', '.join(found)})" if found else ""


@contextmanager
def held(path: Path, *, exclusive: bool = True, waiting_for: str = "") -> Iterator[None]:
    descriptor = take(path, exclusive=exclusive, waiting_for=waiting_for)
    try:
        yield
    finally:
        os.close(descriptor)


def is_free(path: Path) -> bool:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)
    return True


def machine_lock() -> Path:
    """A timed job holds it alone. Every other job, of any run, shares it."""
    return _lock_file("gpmbench.lock")


def kill_lock() -> Path:
    """One test at a time kills processes on a GPU, so the driver clears up after one at a time."""
    return _lock_file("gpmbench-kills.lock")


def results_lock(out: Path) -> Path:
    """One run at a time writes to a results directory."""
    name = hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:16]
    return _lock_file(f"gpmbench-{name}.lock")


def _lock_file(name: str) -> Path:
    # Not TMPDIR, which differs between the users and batch jobs of one machine.
    path = Path(os.environ.get("GPMBENCH_LOCKS", "/tmp"), name)
    try:
        with suppress(FileExistsError):
            path.open("x").close()
            path.chmod(0o644)  # other users lock it too, whatever our umask
        path.open().close()
    except OSError as error:
        raise UserError(
            f"Cannot use the lock file {path}: {error.strerror}.\n"
            "Have its owner remove it, or name another directory for locks in GPMBENCH_LOCKS."
        ) from error
    return path
