"""A device with its compiled kernels. Builds are kept in build/tests, named by their sources."""

import fcntl
from functools import cache
from pathlib import Path

from gpmbench.atomic import replacing
from gpmbench.modes import open_store
from gpmbench.sources import binding_sources, cuda_sources, fingerprint
from gpmbench.timing import Stopwatch
from gpmbench.trial import run_once
from gpmbench.workload import Problem, find_workload
from libgpm import Device, Pool
from libgpm._kernels import Module, pycuda_driver
from libgpm._toolchain import SOURCES, Toolchain

ROOT = Path(__file__).resolve().parents[2]


class Rig:
    @staticmethod
    @cache
    def of(backend):
        return Rig(backend)

    def __init__(self, backend):
        self.backend = backend
        architecture = None
        if backend == "cuda":
            architecture = "sm_{}{}".format(*pycuda_driver().Device(0).compute_capability())
        self.toolchain = Toolchain(architecture)
        sources = binding_sources(backend == "emulated")
        self.binding = self._build("binding", sources, self.toolchain.build_binding)
        self.device = Device(self.binding)
        self._modules = {}

    def _build(self, name, sources, build):
        stamp = fingerprint([*sources, ROOT / "scripts/libgpm/_toolchain.py"])
        path = ROOT / "build/tests" / f"{name}-{self.toolchain.architecture or 'emulated'}-{stamp}"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_name(f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                with replacing(path) as draft:
                    build(draft)
        return path

    def kernels(self, source):
        path = self._build(
            source.stem, cuda_sources(source), lambda to: self.toolchain.build_kernels(source, to)
        )
        if path not in self._modules:
            self._modules[path] = Module(self.device, path)
        return self._modules[path]

    def workload(self, name, sizes, *, seed=1, source=None, **options):
        kind = find_workload(name)
        problem = Problem(kind.sizes_schema(**sizes), seed, options)
        kernels = self.kernels(source or SOURCES / "workloads" / f"{kind.source}.cu")
        return kind(self.device, kernels, problem, kind.prepare(problem))

    def store(self, workload, directory, mode="gpm"):
        return open_store(mode, self.device, Pool(self.device, directory), workload.state)

    def solve(self, workload, directory, mode="gpm"):
        """Runs and verifies once. Returns copies of the answer's arrays."""
        store = self.store(workload, directory, mode)
        return [part.copy() for part in run_once(workload, store, Stopwatch(self.device))]
