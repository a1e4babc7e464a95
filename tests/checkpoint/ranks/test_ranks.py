"""Real processes under gloo, on loopback. `GPM_TEST_KILLS=200` makes that many kills."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import libgpm
from libgpm import Pool
from support import processes
from support.checkpoints import saves

pytestmark = pytest.mark.slow

pytest.importorskip("torch")
HERE = Path(__file__).parent
KINDS = ["ddp", "fsdp", "tensor"]
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def launcher(rig):
    command = processes.command(rig, HERE / "launcher.py")
    variables = processes.environment(rig, "/nowhere") | LOOPBACK
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=variables, text=True, **pipes) as process:
        yield process


def said(pools, world):
    """Each rank's facts, with all of its warnings and acknowledged steps."""
    ranks = []
    for path in (pools / f"said{rank}" for rank in range(world)):
        lines = list(map(json.loads, path.read_text().splitlines())) if path.exists() else []
        facts = {key: value for line in lines for key, value in line.items()}
        facts["warnings"] = " ".join(line.get("warning", "") for line in lines).strip()
        facts["promised"] = max((it["saved"] for it in lines if it.get("waited")), default=0)
        ranks.append(facts)
        path.unlink(missing_ok=True)
    return ranks


@pytest.fixture
def run(launcher, rig, shm, tmp_path):
    def run(kind, *arguments, world=2, pools=shm):
        pools.mkdir(exist_ok=True)
        (store := tmp_path / "store").unlink(missing_ok=True)
        device = "cuda" if rig.backend == "cuda" else "cpu"
        words = [kind, pools, "--store", store, "--device", device, *arguments]
        print(json.dumps([world, list(map(str, words))]), file=launcher.stdin, flush=True)
        statuses = json.loads(launcher.stdout.readline())
        assert set(statuses) <= {0, -signal.SIGKILL}, "a rank failed or hung"
        return said(pools, world)

    return run


def column(ranks, key):
    return [rank.get(key, rank.get("why")) for rank in ranks]


@pytest.fixture(params=KINDS)
def kind(request, rig):
    if rig.backend == "cuda" and request.param != "ddp":
        pytest.skip("two ranks on one GPU need gloo, which gathers no DTensor there")
    return request.param


def test_killed_ranks_resume_together_to_the_same_weights(run, kind, shm, tmp_path):
    expected = run(kind, "--steps", 9, pools=shm / "whole")
    draw, kills = random.Random(kind), 0
    while kills < -(-int(os.environ.get("GPM_TEST_KILLS", "6")) // len(KINDS)):
        pools, disk = shm / "killed", tmp_path / "disk"
        options = ["--steps", 9, *["--disk", disk] * draw.randrange(2)]
        promised = 0
        while True:
            kill = draw.randrange(2), draw.randrange(90 if disk in options else 40)
            ranks = run(kind, *options, "--kill", *kill, pools=pools)
            starts = column(ranks, "start")
            assert starts[0] == starts[1], ranks
            assert (starts[0] or 0) >= promised, ranks
            if all("end" in rank for rank in ranks):
                break
            kills, promised = kills + 1, max(column(ranks, "promised"))
            if disk.joinpath("run.gpm").exists() and draw.random() < 0.3:  # a node is lost
                shutil.rmtree(pools / str(kill[0]))
                promised = libgpm.info(disk)["step"]
        assert column(ranks, "end") == column(expected, "end")
        assert column(ranks, "own") == [{"rank": 0, "seen": 9}, {"rank": 1, "seen": 18}]
        if disk in options:
            assert libgpm.info(disk)["tags"] == {"best": 2}
        shutil.rmtree(pools), shutil.rmtree(disk, ignore_errors=True)
    print(kills, "kills")


@pytest.mark.parametrize("place", ["disk", "pool"])
def test_another_count_of_ranks_goes_on(run, kind, shm, tmp_path, place):
    options = [
        "--noise",
        0,
        *(["--disk", tmp_path / "disk"] if place == "disk" else ["--one-node"]),
    ]
    expected = run(kind, "--noise", 0, pools=shm / "whole")[0]["total"]
    run(kind, *options, "--steps", 2)
    more = run(kind, *options, "--steps", 4, world=3)
    fewer = run(kind, *options, world=1)
    assert (column(more, "start"), column(fewer, "start")) == ([2] * 3, [4])
    assert fewer[0]["total"] == pytest.approx(expected, rel=1e-9)
    assert "Rank 2 takes rank 0's own" in more[2]["warnings"]
    assert "in own" in fewer[0]["warnings"]
    assert "no owner" in fewer[0]["warnings"]
    if place == "pool":
        assert len(list((shm / "all").iterdir())) == 1


def test_load_and_export_give_whole_tensors(run, kind, rig, shm, tmp_path):
    from safetensors.numpy import load_file

    from libgpm.checkpoint._export import export

    (total,) = set(column(run(kind, "--disk", tmp_path / "disk", "--one-node", world=3), "total"))
    head, pool = tmp_path / "disk/run.gpm", Pool(rig.device, shm / "all")
    export(head, tmp_path / "out", only=["model"])
    loaded = [libgpm.load(name, pool=pool, only="model") for name in (head, "run")]
    for weights in (*loaded, load_file(tmp_path / "out")):
        assert sum(float(abs(it).sum()) for it in weights.values()) == pytest.approx(
            total, rel=1e-12
        )
        assert weights["3.weight"].shape == (1, 5)
    assert (libgpm.info(head)["ranks"], libgpm.info(head, tag="best")["step"]) == (3, 2)
    if kind == "ddp":  # replicas are on the disk once
        sizes = [path.stat().st_size for path in sorted(head.parent.glob("run@6.*.rank*"))]
        assert sizes[0] - sizes[1] == pytest.approx(3 * 35 * 67 * 8, rel=0.01)


def spoil(rig, pool):
    """The image of the newest save in a pool's only entry."""
    (path,) = pool.iterdir()
    newest = saves(Pool(rig.device, pool), path.name)[0]
    data = np.memmap(path, np.uint8)
    count, capacity = data[256:272].view("u8").tolist()
    data[len(data) - (count - newest.slot) * capacity + 100] ^= 1


def test_one_rank_s_damage_stops_all_or_none(run, rig, shm, tmp_path):
    run("ddp", "--steps", 3)
    spoil(rig, shm / "1")
    assert column(run("ddp"), "error") == ["DAMAGED_CHECKPOINT"] * 2
    assert column(run("ddp", "--take-older", "--disk", tmp_path / "disk"), "start") == [2, 2]
    spoil(rig, shm / "0")
    ranks = run("ddp", "--disk", tmp_path / "disk")
    assert (column(ranks, "start"), "other copy" in ranks[0]["warnings"]) == ([6, 6], True)


def test_a_lost_pool_with_no_disk_stops_all(run, shm):
    run("ddp", "--steps", 3)
    shutil.rmtree(shm / "1")
    ranks = run("ddp")
    assert column(ranks, "error") == ["NOT_FOUND"] * 2
    assert "Step 3 of run was saved" in ranks[1]["why"]


def test_under_torchrun(run, rig, shm, tmp_path):
    expected = run("ddp", pools=shm / "whole")
    run("ddp", "--steps", 3)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    device = "cuda" if rig.backend == "cuda" else "cpu"
    job = processes.command(rig, HERE / "job.py", "ddp", shm, "--device", device)
    variables = processes.environment(rig, shm) | LOOPBACK
    subprocess.run([*torchrun, *rendezvous, *job], env=variables, check=True, timeout=300)
    ranks = said(shm, 2)
    assert (column(ranks, "start"), column(ranks, "end")) == ([3, 3], column(expected, "end"))
