"""What a run does before its first job and after a failure."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gpmbench import locks
from gpmbench.errors import UserError
from gpmbench.plan import Plan
from gpmbench.scratch import sweep


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends Snakemake with the message alone, where it would add the Snakefile's line numbers."""
    try:
        yield
    except UserError as error:
        print(error, file=sys.stderr)
        raise SystemExit(2) from None


class Run:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._lock: int | None = None

    def begin(self) -> None:
        """Takes the results directory until this process ends. Later calls do nothing."""
        if self._lock is not None:
            return
        out = self._plan.out
        self._lock = locks.take(locks.results_lock(out), waiting_for=f"another run in {out}")
        # The jobs of a killed run may outlive it, and still be writing here.
        os.close(locks.take(locks.machine_lock(), waiting_for="another run's jobs"))
        with suppress(OSError):  # the job that first needs the pool says what is wrong with it
            sweep(self._plan.settings.pool)
        try:
            out.mkdir(parents=True, exist_ok=True)
            for log in out.glob("logs/**/*.log"):
                log.unlink()
        except OSError as error:
            raise UserError(
                f"Cannot write results to {out}: {error.strerror}.\nChoose another out=."
            ) from error

    def print_failures(self) -> None:
        logs = sorted(self._plan.out.glob("logs/**/*.log"))
        for message in dict.fromkeys(log.read_text() for log in logs):
            print(f"\n{message}", end="", file=sys.stderr)
