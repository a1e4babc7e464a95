import os
import sys
from pathlib import Path

import psutil
import pytest

from gpmbench.studies.sharing import group, window
from studies.sharing.studies import Lab

HERE = Path(__file__).parent


@pytest.fixture
def lab(shm, tmp_path, monkeypatch):
    """Whatever a test does, it must leave no process and nothing in the pool."""
    monkeypatch.setenv("PYTHONPATH", str(HERE.parents[2] / "scripts"), prepend=":")
    monkeypatch.setattr(window, "SAMPLE_SECONDS", 0.01)
    before = set(psutil.Process().children(recursive=True))
    yield Lab(shm, tmp_path)
    assert set(psutil.Process().children(recursive=True)) <= before
    assert not list(shm.iterdir())


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    """Puts NVIDIA's tools on PATH, and faults into the tenants. Returns the tools' own log."""
    tools = tmp_path / "tool's $(bin)"
    tools.mkdir()
    for name, script in {"nvidia-cuda-mps-control": "mps_control.py", "ncu": "ncu.py"}.items():
        (tools / name).write_text(
            f"#!{sys.executable} -S\n{(HERE / 'stand_in' / script).read_text()}"
        )
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TEST_LOG", str(log := tmp_path / "tools.log"))
    monkeypatch.setattr(group, "COMMAND", (sys.executable, str(HERE / "stand_in" / "tenant.py")))
    log.touch()
    return log
