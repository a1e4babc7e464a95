"""The jobs that this run has planned, and what Snakemake must know of each."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from gpmbench.core.atomic import replacing
from gpmbench.core.errors import UserError
from gpmbench.core.results import FAILURES, Cell
from gpmbench.core.sources import fingerprint
from gpmbench.harness.job import Job
from gpmbench.harness.measurement import CellJob
from gpmbench.harness.plan import Plan, workflow_path
from gpmbench.pipeline import cluster


@dataclass(frozen=True)
class Planned:
    job: Job
    needed: list[Path]
    code: list[Path]
    """Snakemake misses an edit to imported code unless the file is an input, and hashed too."""
    stamps: list[object]
    """Of the user's files. As inputs, the braces in their names would be taken for wildcards."""
    retries: int

    @property
    def inputs(self) -> list[Path]:
        return self.needed + self.code

    @property
    def environment(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.job.environment.items())

    @cached_property
    def version(self) -> str:
        """A parameter of its rule. It covers all that redoes the job but is no argument of it."""
        return json.dumps([fingerprint(self.code), self.stamps, self.retries])


class Jobs:
    """By their output. Snakemake evaluates a rule several times, and the first answer stands."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._planned: dict[Path, Planned] = {}
        self._directory = cache(workflow_path)
        self._retries_file = plan.out / "build" / "retries.json"

    def __getitem__(self, output: str | Path) -> Planned:
        return self._planned[Path(output)]

    def add(self, job: Job) -> Planned:
        output: Path = job.output  # type: ignore[attr-defined]
        if output not in self._planned:
            needed, user_files, sources = job.dependencies()
            code = [self._directory(file.parent) / file.name for file in sources]
            stamps: list[object] = [self._plan.stamps(file) for file in user_files]
            retries = 0
            if isinstance(job, CellJob):
                retries = self._retries.get(self._name(output), 0) + self._must_retry(job)
                if self._plan.site != "local":
                    needed.append(cluster.node(self._plan, output.parent.name))
            self._planned[output] = Planned(job, needed, code, stamps, retries)
        return self[output]

    def start(self, outputs: Iterable[Path]) -> None:
        """Records the retries among the jobs that will run. The count is kept apart from the cell,
        which Snakemake deletes before its job, and changes only when the cell must be redone."""
        counts = {self._name(file): self[file].retries for file in outputs if self[file].retries}
        if counts:
            with replacing(self._retries_file) as draft:
                draft.write_text(json.dumps(self._retries | counts))

    @cached_property
    def _retries(self) -> dict[str, int]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._retries_file.read_bytes()))
        return {}

    def _name(self, output: Path) -> str:
        return str(output.relative_to(self._plan.out))

    def _must_retry(self, job: CellJob) -> bool:
        """It failed, is damaged, or its neighbours have since been measured on another node."""
        if not (output := job.output).exists():
            return False
        try:
            cell = Cell.read(output)
            moved = self._plan.site != "local" and cluster.has_moved(cell, output.parent)
        except UserError:
            return True
        incomplete = cell.status == "ok" and job.lacks_files()
        return cell.status in FAILURES or cell.failures > 0 or incomplete or moved
