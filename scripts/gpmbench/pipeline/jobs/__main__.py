"""Runs one job: `python -m gpmbench.pipeline.jobs MODULE:CLASS ARGUMENTS_AS_JSON LOG`."""

import atexit
import gc
import sys
from pathlib import Path
from pkgutil import resolve_name

from gpmbench.core import locks
from gpmbench.core.errors import UserError
from gpmbench.harness.job import Job, as_user_error, run_has_ended


def execute(job: Job, log: Path) -> None:
    """A failure's message goes to the log, which the workflow prints as its last words."""
    alone = job.runs_alone()
    waiting_for = "another run's jobs" if alone else "another run's timed job"
    try:
        with (
            as_user_error(),
            locks.held(locks.machine_lock(), exclusive=alone, waiting_for=waiting_for),
        ):
            if run_has_ended():  # the next run waits only for jobs that already hold the lock
                sys.exit(1)
            job.run()
    except UserError as error:
        try:
            log.write_text(f"{error}\n", errors="replace")
        except OSError:  # such as the full disk that the message is about
            print(error, file=sys.stderr)
        sys.exit(1)


if __name__ == "__main__":
    atexit.register(gc.freeze)  # an ending process need not search its modules for garbage
    kind, arguments, log = sys.argv[1:]
    execute(resolve_name(kind).model_validate_json(arguments), Path(log))
