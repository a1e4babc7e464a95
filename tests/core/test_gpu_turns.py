"""The suite's own rule for sharing a GPU, tried on a small suite with a made-up GPU."""

import os
import shutil
import subprocess
import sys

import pytest

from support.rig import ROOT

SUITE = """
import time
from pathlib import Path

import pytest


def company(name):
    (me := Path(f"{name}.running")).touch()
    seen = set()
    for _ in range(20):
        seen |= {file.stem for file in Path().glob("*.running")}
        time.sleep(0.002)
    me.unlink()
    return seen - {name}


@pytest.mark.parametrize(
    "name",
    [f"shares{n}" if n % 3 else pytest.param(f"alone{n}", marks=pytest.mark.whole_gpu)
     for n in range(24)],
)
def test(name):
    others = company(name)
    assert not (others and "alone" in str([name, *others]))
"""


@pytest.mark.slow
def test_no_test_runs_beside_one_that_needs_the_whole_gpu(tmp_path):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    with (tmp_path / "conftest.py").open("a") as conftest:
        conftest.write("has_gpu = build_emulator = lambda: True\n")
    (tmp_path / "test_suite.py").write_text(SUITE)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--numprocesses=3"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert "24 passed" in done.stdout, done.stdout
