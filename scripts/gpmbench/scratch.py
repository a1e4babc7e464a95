"""A job's own directory in the pool. It is locked while in use, so a killed job's can be told."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gpmbench import locks
from gpmbench.errors import UserError

PREFIX = "gpmbench-scratch-"


def sweep(pool: Path) -> None:
    """Removes what this user's killed jobs have left."""
    with locks.held(pool):
        for directory in pool.glob(PREFIX + "*"):
            with suppress(FileNotFoundError):  # its job has just ended
                if directory.lstat().st_uid == os.getuid() and locks.is_free(directory):
                    shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def scratch(pool: Path) -> Iterator[Path]:
    with ExitStack() as stack:
        try:
            sweep(pool)
            with locks.held(pool):  # no sweep comes between creating it and locking it
                directory = Path(tempfile.mkdtemp(prefix=PREFIX, dir=pool))
                stack.enter_context(locks.held(directory))
        except OSError as error:
            raise UserError(
                f"Cannot write to the pool {pool}: {error.strerror}.\n"
                "Point pool= at a directory on tmpfs that you may write to."
            ) from error
        stack.callback(shutil.rmtree, directory)
        yield directory
