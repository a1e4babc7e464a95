import json
import shlex
import shutil

import pytest

from gpmbench.pipeline.jobs.show import replay_command
from pipeline.project import ROOT
from support.plans import plan_for


@pytest.fixture
def recorded(project):
    """The finished run, made to look as if a GPU had recorded it."""
    run = project.root / "results/reference/Made up {card}"
    shutil.copytree(project.out / "raw", run / "raw")
    shutil.copy(project.out / "machine.json", run)
    gpu = {"name": "Made-up GPU", "architecture": "sm_90", "memory_bytes": 1, "driver": "1"}
    for file in run.rglob("*.json"):
        changes = {"backend": "cuda", "gpu": gpu, "pool": "/nowhere"}
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    return run


def test_an_emulated_run_shows_a_replay_that_needs_no_compiler(project, recorded):
    screen = project.run("blk").succeeded().screen
    (hint,) = (shlex.split(line) for line in screen.splitlines() if "replay=" in line)
    assert hint[:3] == ["snakemake", "blk", "--config"]
    files = {file: file.stat().st_mtime_ns for file in recorded.rglob("*")}
    project.trace.unlink()

    settings = {"replay": hint[3].removeprefix("replay="), "out": "auto"}
    replay = project.run(workloads="all", modes="all", env={"CXX": "none"}, **settings)
    assert "Made-up GPU" in replay.succeeded().screen
    out = project.root / "results" / f"replay-{recorded.name}"
    times = [(row["seconds"], "cuda") for row in project.table("figure9")]
    assert [(row["seconds"], row["backend"]) for row in project.table("figure9", out)] == times
    assert (out / "reports/figure9.png").exists()
    assert {line.split()[-1] for line in project.trace.read_text().splitlines()} == {
        "WriteReport",
        "Show",
    }
    assert {file: file.stat().st_mtime_ns for file in recorded.rglob("*")} == files


def test_outside_the_checkout_the_hint_needs_no_snakefile(config):
    run = ROOT / "results/reference/h200"
    assert replay_command("blk", run) == "gpmbench blk --config replay=h200"
    assert plan_for(replay="h200").settings.replay == run


def test_a_damaged_recording_is_refused(project, recorded):
    (recorded / "raw/blk/gpm.json").write_text('{"format": 1')
    project.run("blk", replay=recorded, out="auto").refused("raw/blk/gpm.json is damaged")
