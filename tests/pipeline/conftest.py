import shutil
import signal
import tempfile
from pathlib import Path

import pytest
import yaml

from pipeline.project import AWKWARD, ROOT, Project


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """A bare `snakemake` from nothing. What it leaves is kept, for every test to start from."""
    base = tmp_path_factory.mktemp("pipeline")
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix=f"gpm-test-{AWKWARD}") as pool:
        project = Project(base / "home", Path(pool))
        project.create()
        result = project.run().succeeded()
        project.trace.unlink()
        project.home.rename(base / "finished")
        yield base, Path(pool), result


@pytest.fixture
def project(first_run):
    base, pool, _ = first_run
    project = Project(shutil.copytree(base / "finished", base / "home", symlinks=True), pool)
    yield project
    for run in project.started:
        run.signal_all(signal.SIGKILL)
        run.finish()
    executed, left = list(project.home.rglob("executed")), list(pool.iterdir())
    for directory in (project.home, *left):
        shutil.rmtree(directory)
    assert not executed
    assert not left


@pytest.fixture
def config(tmp_path, monkeypatch):
    """config.yaml, for tests that need no subprocess."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPMBENCH_LOCKS", str(tmp_path))
    return yaml.safe_load((ROOT / "config.yaml").read_text()) | {"backend": "emulated"}
