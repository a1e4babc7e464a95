"""What the `libgpm` command does with queues."""

import json
from pathlib import Path

from libgpm.checkpoint._commands import printable
from libgpm.checkpoint._runs import pool_and_name
from libgpm.errors import Code, GpmError
from libgpm.pool import Pool
from libgpm.queue._queue import QueueFile


def find(name: str, pool: Path) -> tuple[Pool, str] | None:
    """By its name in the pool, or its path. None unless its header shows it to be a queue."""
    try:
        opened, name = pool_and_name(name, pool)
    except GpmError:
        return None
    return (opened, name) if summary(opened, name) else None


def summary(pool: Pool, name: str) -> str | None:
    """For a list of the pool. None if it is not a queue."""
    try:
        with QueueFile(pool, name) as file:
            acknowledged = file.acknowledged
            return f"queue: {file.appended} appended, {acknowledged} acknowledged"
    except GpmError as error:
        return "queue: damaged" if error.code == Code.DAMAGED_QUEUE else None


def run(command: str, pool: Pool, name: str) -> None:
    if command == "delete":
        return pool.remove(name)
    with QueueFile(pool, name) as file:
        if command == "info":
            for key in ("path", "capacity", "message_size", "acknowledged", "appended"):
                print(f"{key}: {json.dumps(getattr(file, key), default=str)}")
        elif command == "verify":
            file.verify()
            print(f"{printable(file.path)}: whole")
        else:
            raise GpmError(Code.INVALID_ARGUMENT, f"{file.path} is a queue, and has no {command}")
