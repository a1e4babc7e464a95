"""The raw JSON files: what jobs write, and all that reports read."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from gpmbench.core.atomic import replacing
from gpmbench.core.errors import UserError

Backend = Literal["cuda", "emulated"]
Ddio = Literal["on", "off", "unknown"]
Kind = Literal["transactional", "checkpointing", "native", "library"]
Status = Literal["ok", "failed", "timeout", "unavailable"]
FAILURES = ("failed", "timeout")


class Record(BaseModel):
    format: Literal[1] = 1

    def write(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_text(self.model_dump_json(indent=2) + "\n")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise UserError(f"Cannot read the result {path}: {error.strerror}.") from error
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join([*map(str, first["loc"]), first["msg"]])
            raise UserError(
                f"{path} is damaged, or not a result that this release can read ({cause}).\n"
                "Restore the file, or delete it and run its job again."
            ) from error


class Gpu(BaseModel):
    name: str
    architecture: str
    memory_bytes: int
    driver: str


class Target(Record):
    """`build/target.json`: what to compile for."""

    gpu: Gpu | None
    pci_address: str = ""
    compiler: str

    @property
    def architecture(self) -> str | None:
        return self.gpu.architecture if self.gpu else None


class Machine(Record):
    """`machine.json`."""

    host: str
    cpu: str
    cores: int
    memory_bytes: int
    system: str
    backend: Backend
    gpu: Gpu | None
    """None under the emulator."""
    pool: str
    pool_kind: str
    """`tmpfs`, `devdax`, `fsdax` or `file system`."""
    file_pool: str = ""
    """Beside a devdax pool, for the cells that need files."""
    durability: str
    """What the pool survives with DDIO as it was found: `process` or `power`."""
    ddio: Ddio = "unknown"
    """As it was found."""
    ddio_setting: Literal["leave", "switch"] = "leave"
    binding: str = "build/libgpm.so"
    """The library, from this file's directory."""
    compiler: str
    versions: dict[str, str]
    commit: str


class Timing(BaseModel):
    """Seconds: every sample, their median and its interval."""

    samples: list[float]
    median: float
    low: float
    high: float


class Cell(Record):
    """One measurement's result, such as `raw/WORKLOAD/MODE.json`. A study's own adds fields."""

    workload: str
    label: str
    kind: Kind
    mode: str
    backend: Backend
    durability: str
    scale: str
    commit: str
    status: Status
    reason: str = ""
    """Why the status is not `ok`."""
    failures: int = 0
    """How many of its parts failed. With any, the next run measures it again, even if `ok`."""
    input: str = ""
    """Where the data came from: `generated from seed 1`, or the names of the user's files."""
    input_summary: str = ""
    """What the user's file was taken for, such as a graph's format, vertices and arcs."""
    sizes: dict[str, int] = {}
    timing: Timing | None = None
    """Present exactly when the status is `ok`, like the fields below."""
    bytes_persisted: int | None = None
    """In one sample, logs and commit records included."""
    items: int | None = None
    """How many units of work one sample did."""
    item_unit: str = ""
    digest: str = ""
    """Of the whole answer as read back from the pool. A workload's modes must agree on it."""
    phases: dict[str, Timing] = {}
    """Other times of the same work, by name."""
    implementation: str = ""
    """What did the work, where that varies: `cuDNN 9.1.0`, `own kernels`, `RocksDB 7.8.3`."""
    ddio: Ddio = "unknown"
    """While it ran."""
    host: str = ""
    """Where it ran. On a cluster that need not be the host of machine.json."""
    gpu_id: str = ""
    """The UUID of the card that verified it. Virtual machines often share one host name."""

    @property
    def site(self) -> str:
        """The machine that measured it. No ratio spans two."""
        return f"{self.host} ({self.gpu_id})" if self.gpu_id else self.host

    def timings(self) -> list[Timing | None]:
        """Those that reports rely on, if it is `ok`."""
        return [self.timing]
