"""The timed jobs. Each writes one cell: a result that says how it was measured, or why not."""

import platform
import signal
import sys
import traceback
from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from gpmbench.core import user_code
from gpmbench.core.child import Child, Crashed
from gpmbench.core.errors import Unavailable, UserError, WrongAnswer
from gpmbench.core.provenance import commit
from gpmbench.core.results import Cell, Kind, Machine
from gpmbench.harness.conditions import conditions, pool_for
from gpmbench.harness.job import Job, ModeName, Needed, time_limit
from gpmbench.harness.modes import find_mode
from gpmbench.harness.trial import Outcome
from gpmbench.machine.scratch import scratch
from libgpm import Code, GpmError

if TYPE_CHECKING:
    from gpmbench.harness.plan import Plan

ADVICE = {
    Code.OUT_OF_DEVICE_MEMORY: "Use a smaller scale, or end other work on the GPU.",
    Code.NO_SPACE: "Use a smaller scale, or point pool= at a larger tmpfs or device.",
}
NO_MEMORY = "If the host ran out of memory, use a smaller scale."
PROGRESS_SECONDS = 20


class CellJob(Job):
    """Has the machine to itself, and writes one cell. Most are a `Measurement`."""

    # The checks use BLAS on one thread, since its idle threads would spin into the next sample.
    environment = {"OPENBLAS_NUM_THREADS": "1"}
    result: ClassVar[type[Cell]] = Cell
    """The model of the file that it writes."""

    output: Path
    machine: Needed
    binding: Needed
    seed: int
    repeats: int
    sampling_seconds: float = 0
    """The `budget` to give `timing.measure`."""
    # The cell's fields of the same names.
    workload: str
    mode: ModeName
    label: str
    kind: Kind = "library"
    scale: str
    input: str
    sizes: dict[str, int] = {}

    @classmethod
    def for_cell(cls, plan: "Plan", directory: str, name: str, /, **fields: Any) -> Self:
        """The job that writes raw/DIRECTORY/NAME.json. `fields` are a subclass's, or overrides."""
        settings = plan.settings
        common = {
            "output": plan.cell(directory, name),
            "machine": plan.machine,
            "binding": plan.binding,
            "workload": directory,
            "mode": name,
            "label": directory,
            **settings.model_dump(include={"seed", "repeats", "sampling_seconds", "scale"}),
        }
        source = fields.pop("input", "") or f"generated from seed {settings.seed}"
        return cls(**common | fields, input=source)

    def lacks_files(self) -> bool:
        """Whether a file that a verified run writes beside its cell is gone. Then it runs again."""
        return False

    def runs_alone(self) -> bool:
        return True

    def cell(self, **fields: Any) -> Cell:
        """Its result with these fields. One that the model lacks is an error."""
        facts = Machine.read(self.machine)
        known = self.model_dump(include=CellJob.model_fields.keys() & Cell.model_fields.keys())
        known |= {"backend": facts.backend, "durability": facts.durability}
        known |= {"commit": commit(), "host": platform.node()}
        if facts.gpu and fields.get("status") == "ok":
            from gpmbench.machine.cuda_driver import Driver

            known["gpu_id"] = Driver().uuid()
        if unknown := sorted(fields.keys() - self.result.model_fields.keys()):
            raise UserError(f"{self.result.__name__} has no field {unknown[0]}. Declare it there.")
        return self.result(**known | fields)


class Measurement(CellJob):
    """Measures in a child process, so that a crash or a hang is a result like any other."""

    @abstractmethod
    def measure(self, pool: Path) -> Outcome:
        """Runs, verifies and times. `pool` is its own space in the pool, a path for `libgpm.Pool`.

        It raises `Unavailable` if this machine cannot run it. Any other exception fails the cell.
        """

    def needs_files(self) -> bool:
        """Then `pool` is sure to be a directory, and no part of a device."""
        return find_mode(self.mode).needs_files

    def title(self) -> str:
        """What its lines of progress start with."""
        return f"{self.label} {self.mode}"

    def run(self) -> None:
        cell = self._supervise()
        cell.write(self.output)
        result = f"verified, {cell.timing.median:.3g} s" if cell.timing else cell.status
        emulated = " (emulated)" if cell.backend == "emulated" else ""
        print(f"{self.title()}: {result}{emulated}", file=sys.stderr)

    def _supervise(self) -> Cell:
        facts, limit = Machine.read(self.machine), time_limit()

        def progress(waited: int) -> None:
            if waited % PROGRESS_SECONDS == 0:
                print(f"{self.title()}: running for {waited} s", file=sys.stderr)

        try:
            with scratch(pool_for(facts, self.needs_files())) as pool:
                return Child(lambda: self._attempt(facts, pool), limit).result(progress)
        except Unavailable as error:
            return self.cell(status="unavailable", reason=str(error))
        except TimeoutError:
            advice = "Raise time_limit, or use a smaller scale."
            reason = f"It ran past its limit of {limit:g} s. {advice}"
            return self.cell(status="timeout", reason=reason, failures=1)
        except Crashed as crash:
            hint = f" {NO_MEMORY}" if crash.status == -signal.SIGKILL else ""
            return self.cell(status="failed", reason=f"Its process {crash}.{hint}", failures=1)

    def _attempt(self, facts: Machine, pool: Path) -> Cell:
        held: dict[str, str] = {}
        try:
            with conditions(facts, self.machine, self.mode, pool) as held:
                measured = vars(self.measure(pool)).copy()
            details = measured.pop("details")
            return self.cell(**{"status": "ok"} | measured | details | held)
        except Unavailable as error:
            return self.cell(status="unavailable", reason=str(error), **held)
        except Exception as error:
            return self.cell(status="failed", reason=describe(error), failures=1, **held)


def describe(error: Exception) -> str:
    if isinstance(error, WrongAnswer):
        return f"Wrong answer: {error}."
    if isinstance(error, GpmError) and error.code in ADVICE:
        return f"{error}. {ADVICE[error.code]}"
    if isinstance(error, GpmError | UserError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"An allocation failed. {NO_MEMORY}"
    if isinstance(error, OSError):
        return f"{error}. Check the room and the permissions there, or delete a damaged file."
    if cause := user_code.blame(error):
        return cause
    traceback.print_exception(error)  # a fault in our code
    return f"{type(error).__name__}: {error}"
