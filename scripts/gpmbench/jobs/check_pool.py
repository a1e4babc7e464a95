"""Proves that the device can pin a file in the pool."""

from pathlib import Path

from gpmbench.errors import UserError
from gpmbench.jobs.entry import execute
from gpmbench.scratch import scratch
from libgpm import Code, Device, GpmError, Pool, Region


def check_pool(binding: Path, pool: Path, output: Path) -> None:
    device = Device(binding)
    try:
        with (
            scratch(pool) as directory,
            Region.create(Pool(device, directory), "pin", 4096) as file,
        ):
            file.pin()
    except GpmError as error:
        if error.code != Code.CANNOT_PIN:
            raise
        raise UserError(
            f"The GPU cannot pin files in the pool {pool}; drivers refuse those on a disk.\n"
            "Point pool= at a directory on tmpfs, such as /dev/shm."
        ) from error
    output.touch()


if __name__ == "__main__":
    execute(check_pool)
