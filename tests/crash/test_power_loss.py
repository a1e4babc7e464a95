"""The quick, seeded part of `snakemake crashtest`."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from gpmbench.harness.modes import recovering_modes
from gpmbench.harness.workload import workload_names
from gpmbench.studies.crashtest import methods, programs
from gpmbench.studies.crashtest.subjects import LIBRARY
from libgpm.crash.explorer import Effort
from support.rig import BUILDS, ROOT

SUBJECTS = {**LIBRARY, **dict.fromkeys(workload_names(), recovering_modes())}
CASES = [
    pytest.param(subject, mode, marks=[pytest.mark.slow] if subject in programs.NAMES else [])
    for subject, modes in SUBJECTS.items()
    for mode in modes
]


@pytest.mark.parametrize(("subject", "mode"), CASES)
def test_every_image_recovers(shm, subject, mode):
    """Four schedules, so that each pace of the device and each of a subject's cases is taken."""
    effort = Effort(1, schedules=4, draws=30, exhaust_up_to=0, second_crashes=1)
    report = methods.explore(subject, mode, 1, effort, BUILDS, shm)
    assert report.findings == []
    assert report.images >= 10


@pytest.mark.parametrize("subject", ["hierarchical_log", "conventional_log", "checkpoint"])
def test_the_smallest_case_is_exhausted(shm, subject):
    findings = methods.power_loss(subject, "gpm", 3, 1, BUILDS, shm)
    assert (findings.schedules, findings.exhausted, findings.violations) == (1, 1, 0)


def test_cap_mm_tears_and_the_printed_command_shows_the_same_tear(shm):
    first = methods.power_loss("hs", "cap-mm", 5, 1, BUILDS, shm).first
    assert "the pool holds other data" in first.message
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "scripts"), *sys.path])}
    again = subprocess.run(
        shlex.split(first.command()), capture_output=True, text=True, env=environment
    )
    assert again.returncode == 1
    assert f"seed 5: {first.message}" in again.stdout
    assert re.search(r"(lost|not yet made): ", "".join(first.stores))
    assert "\n".join(first.stores) in again.stdout
