"""tests/crash has the power-loss test of every subject, these too."""

import subprocess
import sys

import pytest

from gpmbench.studies.crashtest import heaps
from gpmbench.studies.crashtest.findings import Findings
from support.rig import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("subject", heaps.USES)
def test_a_process_killed_inside_a_kernel_is_recovered(rig, shm, tmp_path, monkeypatch, subject):
    command = [sys.executable, "-m", "gpmbench.crash", "kill", subject, "gpm", "--count", "3"]
    command += ["--sizes", "cells=600,steps=5", "--pool", shm, "--json", tmp_path / "found.json"]
    if rig.toolchain.architecture:
        command += ["--architecture", rig.toolchain.architecture]
    monkeypatch.setenv("PYTHONPATH", ":".join([str(ROOT / "scripts"), *sys.path]))
    subprocess.run(command, check=True)
    findings = Findings.read(tmp_path / "found.json")
    assert (findings.crashes, findings.violations) == (3, 0)
    assert findings.interrupted >= 2
