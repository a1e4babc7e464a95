"""The start and the end of every job."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import validate_call

from gpmbench import locks
from gpmbench.errors import UserError
from libgpm import GpmError


def execute(job: Callable[..., Any], *, timed: bool = False) -> None:
    """A failure's message goes to the log, which the workflow prints as its last words."""
    arguments, log = json.loads(sys.argv[1]), Path(sys.argv[2])
    waiting_for = "another run's jobs" if timed else "another run's timed job"
    try:
        with locks.held(locks.machine_lock(), exclusive=timed, waiting_for=waiting_for):
            validate_call(job)(**arguments)
    except (UserError, GpmError) as error:
        message = str(error)
    except MemoryError:
        message = "The host ran out of memory.\nUse a smaller scale, or fewer --cores."
    except OSError as error:
        message = f"{error}.\nCheck the room and the permissions there."
    else:
        return
    log.write_text(message + "\n", errors="replace")
    sys.exit(1)
