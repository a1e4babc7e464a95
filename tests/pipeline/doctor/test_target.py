"""`snakemake doctor`, with nothing made up."""

import subprocess
import sys
from contextlib import ExitStack

import pytest

from gpmbench.core import locks
from gpmbench.pipeline.doctor.checks import Probe
from gpmbench.pipeline.doctor.toolchain import build_probe
from libgpm import GpmError
from libgpm._abi import Abi
from libgpm.toolchain import Toolchain
from pipeline.project import AWKWARD
from support.rig import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def snakemake(tmp_path, monkeypatch):
    monkeypatch.setenv("GPMBENCH_LOCKS", str(tmp_path))

    def run(target, **settings):
        config = [f"{key}={value}" for key, value in settings.items()]
        command = [sys.executable, "-m", "snakemake", target, "-s", ROOT / "Snakefile"]
        command += ["--config", *config]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run


def test_it_waits_for_no_run_and_is_never_cached(rig, snakemake, tmp_path, shm, monkeypatch):
    out = tmp_path / AWKWARD
    report = out / "reports/doctor.tsv"
    settings = {"backend": rig.backend, "scale": "smoke", "out": out}
    with ExitStack() as held:
        for lock in (locks.machine_lock(), locks.results_lock(out), shm):
            held.enter_context(locks.held(lock))
        done = snakemake("doctor", pool=shm, **settings)
    assert done.returncode == 0, done.stderr
    assert "What it can reproduce" in done.stdout
    assert "\tproblem\t" not in report.read_text(), done.stdout
    assert f"Back end\tverdict\t{rig.backend}" in report.read_text()
    assert "figure9" in report.read_text()

    monkeypatch.setenv("CXX", "no-such-compiler")
    done = snakemake("doctor", pool=shm / "gone", **settings)
    assert done.returncode == 0, done.stderr
    assert "Pool\tproblem\t" in report.read_text()
    assert "no-such-compiler was not found" in report.read_text()
    assert not (tmp_path / "executed").exists()


def test_other_targets_still_refuse_a_missing_pool(snakemake, tmp_path):
    done = snakemake("figure9", pool=tmp_path / "gone")
    assert done.returncode != 0
    assert "gone cannot be used" in done.stderr
    assert not (tmp_path / "results").exists()


def test_the_probe_builds_for_a_gpu(tmp_path):
    try:
        Toolchain("sm_90").compiler()
    except GpmError:
        pytest.skip("nvcc is neither on PATH nor in CUDA_HOME")
    build_probe("sm_90", tmp_path / "probe.so")
    loaded = Probe(lambda: Abi(tmp_path / "probe.so").get("pool_free_bytes", tmp_path))
    assert loaded.result() > 0
