"""Being the only writer of a run's disk directory, which `NAME.run` records."""

import errno
import fcntl
import json
import os
import socket
import uuid
import weakref
from contextlib import suppress
from pathlib import Path

from libgpm.checkpoint._directory import RUN_FILE_BYTES, Directory, read_run_file
from libgpm.checkpoint._saved import Saved
from libgpm.errors import Code, GpmError

_NO_LOCKS = (errno.EINVAL, errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_CLAIMS: "weakref.WeakSet[Claim]" = weakref.WeakSet()


def _process_name(pid: int) -> str:
    """A name that no other process has or will have. It is empty for one that has ended."""
    try:
        state, *facts = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""
    return "" if state == "Z" else f"{pid} {facts[18]} {boot}"


class Claim:
    """It holds a lock on the run's file. Where locks are missing, or hold only within one machine,
    a later writer on another machine takes over, and this one's next write fails.

    In a directory that cannot be written to, it claims nothing, and `check` says so.
    """

    def __init__(self, directory: Directory, known_run: str = "") -> None:
        """`known_run` is the id to go on with if the file's own is damaged."""
        self._directory, self._path = directory, directory.run_path
        self._descriptor: int | None = None
        self._writer = f"{_process_name(os.getpid())}/{uuid.uuid4().hex[:12]}"
        self._last: dict[str, int] | None = None
        self.run = directory.run or known_run or uuid.uuid4().hex
        self._refusal: GpmError | None = None
        _CLAIMS.add(self)
        try:
            self._take()
        except OSError as error:
            self.close()
            self._refusal = self._failure(error)
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS) or directory.is_empty:
                raise self._refusal from error
        except GpmError:
            self.close()
            raise

    def _failure(self, error: OSError) -> GpmError:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        message = f"Cannot write {self._path}: {error.strerror}."
        return GpmError(Code.NO_SPACE if full else Code.IO, message)

    def _busy(self) -> GpmError:
        head = self._directory.head_path
        return GpmError(Code.BUSY, f"{head} is open in another writer; close that one first")

    def _take(self) -> None:
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        has_locks = True
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise self._busy() from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            has_locks = False
        found = read_run_file(os.pread(self._descriptor, RUN_FILE_BYTES, 0))
        process = found.get("writer", "").partition("/")[0]
        pid = process.partition(" ")[0]
        if not has_locks and pid.isdecimal() and _process_name(int(pid)) == process:
            raise self._busy()
        self.run, self._last = found.get("run", self.run), found.get("last")
        self._write(self._writer)
        self._directory.pool._abi.call("sync_directory", self._path.parent)

    def _write(self, writer: str) -> None:
        """In place and within one sector, so that the lock stays, and no crash tears it."""
        assert self._descriptor is not None
        record = {"run": self.run, "host": socket.gethostname()[:64], "writer": writer}
        text = json.dumps(record | {"last": self._last}).ljust(RUN_FILE_BYTES - 1) + "\n"
        os.pwrite(self._descriptor, text.encode(), 0)
        os.fsync(self._descriptor)

    def _named_writer(self) -> str | None:
        with suppress(FileNotFoundError), self._path.open("rb") as file:  # NFS refreshes on opening
            return read_run_file(file.read(RUN_FILE_BYTES)).get("writer")
        return None

    def check(self) -> None:
        """Raises unless this is still the writer. A run file that has gone is made again."""
        if self._refusal:
            raise GpmError(self._refusal.code, str(self._refusal))
        try:
            if (writer := self._named_writer()) is None:
                self._release()
                self._take()
        except OSError as error:
            raise self._failure(error) from error
        if writer not in (None, self._writer):
            raise self._busy()

    def note_head(self, saved: Saved | None) -> None:
        last = saved and {"generation": saved.generation, "id": saved.id, "step": saved.step}
        if last != self._last and not self._refusal:
            self._last = last or None
            try:
                self._write(self._writer)
            except OSError as error:
                raise self._failure(error) from error

    def _release(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)

    def close(self) -> None:
        with suppress(OSError):  # the next writer can tell that this one has ended
            if self._descriptor is not None and self._named_writer() == self._writer:
                self._write("")
        with suppress(OSError):
            self._release()

    __del__ = close


def _forget_in_child() -> None:
    for claim in _CLAIMS:
        claim._release()


os.register_at_fork(after_in_child=_forget_in_child)
