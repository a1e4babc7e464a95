import json
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from pipeline.cluster.slurm import Slurm, missing
from pipeline.project import ROOT, Result

# The compiler works only inside a job, and the pool does not exist until it has run there.
COMPILER = """#!/bin/sh
[ -n "$SLURM_JOB_ID" ] && mkdir -p "$TEST_POOL" && exec g++ "$@"
"""


@pytest.fixture
def slurm():
    if lacking := missing():
        assert not os.environ.get("GPM_REQUIRE_SLURM"), lacking
        pytest.skip(f"{lacking[0]} is missing (Debian: apt install slurm-wlm munge)")
    with (
        tempfile.TemporaryDirectory(prefix="gpm-slurm-") as home,
        Slurm(Path(home)).running() as it,
    ):
        yield it


@pytest.fixture
def submit(tmp_path, shm):
    (home := tmp_path / "a b").mkdir()
    (compiler := tmp_path / "compiler").write_text(COMPILER)
    compiler.chmod(0o755)
    usual = {"backend": "emulated", "scale": "smoke", "out": "out", "pool": shm / "pool"}
    usual |= {"workloads": "blk,logistic", "modes": "cap-fs,gpm", "repeats": 1}
    usual |= {"workload_dirs": ROOT / "examples/workload"}
    environment = {"CXX": compiler, "TEST_POOL": usual["pool"], "GPMBENCH_LOCKS": tmp_path}
    environment |= {"PYTHONPATH": ROOT / "scripts"}

    def run(*arguments, slurm=None, **settings):
        config = [f"{key}={value}" for key, value in (usual | settings).items()]
        done = subprocess.run(
            [
                sys.executable,
                "-m",
                "gpmbench",
                *arguments,
                "--profile",
                "slurm",
                "--config",
                *config,
            ],
            cwd=home,
            env=os.environ | environment | (slurm.environment if slurm else {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        return Result(done.returncode, done.stdout)

    run.out = home / "out"
    return run


def test_a_workloads_modes_share_one_exclusive_job(slurm, submit):
    submit("figure9", slurm=slurm).succeeded()
    jobs = slurm.jobs()
    assert [job["Comment"].split("_")[1] for job in jobs] == ["build", "prepare", "timed", "timed"]
    whole_node = {"JobState": "COMPLETED", "OverSubscribe": "NO", "MinMemoryNode": "0"}
    assert all(whole_node.items() <= job.items() for job in jobs)
    cells = [json.loads(file.read_text()) for file in submit.out.glob("raw/*/*.json")]
    assert [(cell["status"], cell["host"]) for cell in cells] == [("ok", platform.node())] * 4
    submit("figure9", slurm=slurm).did_nothing()

    # The next job may get another node, so one cell takes its workload's others with it.
    cell = submit.out / "raw/blk/gpm.json"
    for change in ({"status": "failed"}, {"host": "another"}):
        cell.write_text(json.dumps(json.loads(cell.read_text()) | change))
        plan = submit("figure9", "--dry-run").succeeded().plan
        assert (plan["check_node"], plan["measure"]) == (1, 2)
        cell.write_text(json.dumps(json.loads(cell.read_text()) | {"status": "ok"}))

    machine = submit.out / "machine.json"
    machine.write_text(json.dumps(json.loads(machine.read_text()) | {"cpu": "an abacus"}))
    # The user's own resources replace the profile's, and the job is still exclusive.
    refused = submit("blk", "--default-resources", "runtime=7", slurm=slurm)
    assert refused.status
    assert "was an abacus.\nKeep a run to nodes that are alike" in refused.screen, refused.screen
    assert slurm.jobs()[-1]["OverSubscribe"] == "NO"


@pytest.mark.parametrize(
    ("target", "settings", "words"),
    [
        ("figure9", {"scale": "auto", "out": "auto"}, "scale and out cannot be auto"),
        ("figure9", {"out": "a'$(touch b)'c"}, "cannot pass"),
        ("pmem_apply", {}, "cannot be submitted"),
    ],
)
def test_what_cannot_be_submitted_is_refused(submit, target, settings, words):
    submit(target, "--dry-run", **settings).refused(words)
