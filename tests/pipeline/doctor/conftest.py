import shutil
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pynvml
import pytest
import yaml

from gpmbench.machine import cuda_driver
from gpmbench.machine.cudnn.check import Finding
from gpmbench.pipeline.doctor import examination, gpu, pool, toolchain
from gpmbench.pipeline.doctor.__main__ import doctor
from gpmbench.pipeline.doctor.request import request
from libgpm.toolchain import Toolchain
from support.plans import plan_for
from support.rig import ROOT
from support.tables import rows_of


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    built = tmp_path_factory.mktemp("doctor") / "probe.so"
    toolchain.build_probe(None, built)
    return built


@pytest.fixture
def ask(probe, shm, tmp_path, monkeypatch, capfd):
    """Runs `doctor` on a machine with no GPU, cuDNN or persistent memory. Gives its rows by name,
    with `=` before a verdict's. One build of the emulator's probe serves as every compiler's."""
    monkeypatch.setattr(Toolchain, "_compile", lambda *arguments: shutil.copy(probe, arguments[-1]))
    monkeypatch.setattr(cuda_driver.driver, "cuInit", Mock(side_effect=RuntimeError("no libcuda")))
    monkeypatch.setattr(examination, "find_cudnn", lambda *_: Finding(found=False))
    monkeypatch.setattr("gpmbench.machine.pmem.system.ROOT", tmp_path / "machine")
    monkeypatch.setattr("gpmbench.pipeline.doctor.pool.Ipmctl", lambda **_: Mock(modules=list))
    usual = yaml.safe_load((ROOT / "config.yaml").read_text())
    usual |= {"backend": "emulated", "scale": "smoke", "pool": shm, "out": tmp_path / "out"}

    def ask(**settings):
        doctor(request(plan_for(**usual | settings), ["figure9", "figure1", "crashtest", "bfs"]))
        assert "Traceback" not in "".join(capfd.readouterr())
        rows = [SimpleNamespace(**row) for row in rows_of(tmp_path / "out/reports/doctor.tsv")]
        return {"=" * (row.status == "verdict") + row.name: row for row in rows}

    return ask


@pytest.fixture
def card(ask, tmp_path, monkeypatch):
    """Adds a card with 3 GiB free, and all that it needs. Gives NVML's stand-in."""
    driver = Mock(**{"name.return_value": "Stand-in", "architecture.return_value": "sm_90"})
    driver.attach.return_value = driver
    driver.memory.return_value, driver.cuda_version.return_value = (3 << 30, 4 << 30), (13, 0)
    for module in (gpu, pool):
        monkeypatch.setattr(module, "Driver", Mock(return_value=driver))
    library = Mock(NVMLError=pynvml.NVMLError)
    library.nvmlSystemGetDriverVersion.return_value = "580.1"
    library.nvmlDeviceGetComputeRunningProcesses.return_value = []
    library.nvmlDeviceGetGraphicsRunningProcesses.return_value = []
    monkeypatch.setattr("gpmbench.machine.nvml.pynvml", library)
    monkeypatch.setitem(sys.modules, "pycuda", Mock(driver=Mock(Error=RuntimeError)))
    monkeypatch.setattr(gpu, "pycuda_driver", gpu.pycuda_driver.__wrapped__)
    monkeypatch.setattr(gpu, "version", lambda package: "2026.1")
    nvcc = tmp_path / "bin/nvcc"
    nvcc.parent.mkdir()
    nvcc.write_text("#!/bin/sh\necho release 13.0\necho Build\n")
    nvcc.chmod(0o755)
    monkeypatch.setenv("PATH", str(nvcc.parent), prepend=":")
    monkeypatch.setattr("psutil.virtual_memory", lambda: Mock(available=1 << 40))
    return library
