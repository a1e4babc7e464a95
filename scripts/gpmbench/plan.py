"""What the rules need to know: where files go, and each job's arguments.

A job's arguments are its rule's `params`, so a result is redone exactly when they change.
"""

import json
import os
import socket
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from gpmbench.benchmarks import BENCHMARKS, BYTES
from gpmbench.errors import UserError
from gpmbench.results import Cell
from gpmbench.settings import load_settings
from gpmbench.sources import PYTHON_ROOT, python_sources
from gpmbench.workload import Footprint, find_workload
from libgpm._toolchain import SOURCES

SPEED_WORKLOADS = ("kvs", "db_insert", "db_update", "dnn", "bfs", "srad", "ps")
LIBRARY_KERNELS = "library"


def as_json(**arguments: Any) -> str:
    return json.dumps(arguments, default=str)


class Plan:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self.settings = load_settings(config)
        self.out = self.settings.out
        self.results = self.settings.replay or self.out
        self.machine = self.results / "machine.json"
        self.target = self.out / "build" / "target.json"
        self.binding = self.out / "build" / "libgpm.so"
        self.room = self.out / "build" / "room.checked"
        self.cudnn = self.out / "cudnn.json"
        self._failures = cache(_failures)  # as they were before this run added to them
        if self.settings.replay and not self.machine.is_file():
            raise UserError(
                f"{self.results} is not a recorded run: it has no machine.json.\n"
                "Point replay= at a results directory, such as one in results/reference."
            )

    def kernels(self, source: str) -> Path:
        suffix = "cubin" if self.settings.backend == "cuda" else "so"
        return self.out / "build" / "kernels" / f"{source}.{suffix}"

    def kernels_of(self, workload: str) -> Path:
        return self.kernels(find_workload(workload).source)

    def kernel_source(self, source: str) -> Path:
        return (
            SOURCES / ("benchmarks" if source == LIBRARY_KERNELS else "workloads") / f"{source}.cu"
        )

    def data(self, workload: str) -> Path:
        return self.out / "inputs" / workload

    def cell(self, workload: str, mode: str) -> Path:
        return self.results / "raw" / workload / f"{mode}.json"

    def log(self, name: str) -> Path:
        return self.out / "logs" / f"{name}.log"

    def reports(self, target: str) -> list[Path]:
        suffixes = ("tsv", "png", "pdf") if target == "figure9" else ("tsv",)
        return [self.out / "reports" / f"{target}.{suffix}" for suffix in suffixes]

    def shown(self, target: str) -> Path:
        return self.out / "reports" / f".{target}.shown"

    def workloads_of(self, target: str) -> list[str]:
        if target in self.settings.sizes:
            return [target]
        chosen = self.settings.workloads
        return [name for name in chosen if target != "speed" or name in SPEED_WORKLOADS]

    def cells(self, target: str) -> list[Path]:
        modes = ["gpm"] if target == "speed" else self.settings.modes
        cells = [self.cell(name, mode) for name in self.workloads_of(target) for mode in modes]
        if target == "speed":
            cells += [self.cell("speed", name) for name in BENCHMARKS]
        if self.settings.replay and not (cells := [cell for cell in cells if cell.exists()]):
            raise UserError(f"{self.results} has no results for {target} with these settings.")
        return cells

    def code(self, job: str, workload: str | None = None) -> list[Path]:
        modules = [f"gpmbench.workloads.{workload}"] if workload else []
        files = python_sources(f"gpmbench.jobs.{job}", *modules)
        if job == "report":
            files.append(PYTHON_ROOT / "gpmbench" / "reports" / "paper.tsv")
        return files

    def environment(self) -> dict[str, str | None]:
        """What chooses the card and the compiler, as far as that is known without probing."""
        names = (
            ("CUDA_VISIBLE_DEVICES", "CUDA_HOME") if self.settings.backend == "cuda" else ("CXX",)
        )
        return {"host": socket.gethostname(), **{name: os.environ.get(name) for name in names}}

    def room_job(self, targets: Iterable[str]) -> str:
        needs = [Footprint(0, 0)]
        for target in targets:
            for name in self.workloads_of(target):
                if not self.input_files(name):  # the size of a user's file is not known yet
                    needs.append(find_workload(name).footprint(self.settings.sizes_of(name)))
            if target == "speed":
                needs.append(Footprint(*[2 * BYTES[self.settings.scale]] * 2))
        return as_json(
            target=self.target,
            pool=self.settings.pool,
            scale=self.settings.scale,
            pool_bytes=max(need.pool for need in needs),
            gpu_bytes=max(need.gpu for need in needs),
            output=self.room,
        )

    def input_files(self, workload: str) -> list[Path]:
        values = (getattr(self.settings, key) for key in find_workload(workload).settings)
        return [value for value in values if isinstance(value, Path)]

    def input_stamps(self, workload: str) -> list[tuple[str, int, int]]:
        """Not in `input:`, where Snakemake would take braces in a user's path for wildcards."""
        stamps = []
        for path in self.input_files(workload):
            for file in sorted(path.iterdir()) if path.is_dir() else [path]:
                stamps.append((file.name, file.stat().st_size, file.stat().st_mtime_ns))
        return stamps

    def prepare_job(self, workload: str) -> str:
        return as_json(
            workload=workload,
            sizes=self.settings.sizes_of(workload).model_dump(),
            seed=self.settings.seed,
            options=self.settings.options_of(workload),
            output=self.data(workload),
        )

    def run_job(self, workload: str, mode: str) -> str:
        files = ", ".join(path.name for path in self.input_files(workload))
        sizes = self.settings.sizes_of(workload).model_dump()
        return self._timed_job(
            self.cell(workload, mode),
            {"workload": workload, "mode": mode, "sizes": sizes, "input": files},
            options=self.settings.options_of(workload),
            save_output=self.settings.save_output,
            kernels=self.kernels_of(workload),
            data=self.data(workload),
        )

    def benchmark_job(self, name: str) -> str:
        identity = {"workload": name, "mode": "gpm", "sizes": {"bytes": BYTES[self.settings.scale]}}
        return self._timed_job(
            self.cell("speed", name), identity, kernels=self.kernels(LIBRARY_KERNELS)
        )

    def _timed_job(self, output: Path, identity: dict[str, Any], **more: Any) -> str:
        identity["input"] = identity.get("input") or f"generated from seed {self.settings.seed}"
        return as_json(
            identity={**identity, "scale": self.settings.scale, "failures": self._failures(output)},
            seed=self.settings.seed,
            repeats=self.settings.repeats,
            machine=self.machine,
            binding=self.binding,
            output=output,
            **more,
        )


def _failures(cell: Path) -> int:
    try:
        return Cell.read(cell).failures if cell.exists() else 0
    except UserError:
        return 1  # a damaged result is measured again
