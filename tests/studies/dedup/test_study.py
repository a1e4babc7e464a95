import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from gpmbench.core.errors import UserError, WrongAnswer
from gpmbench.core.layout import STUDIES
from gpmbench.core.timing import summarise as timing
from gpmbench.harness.bench import Bench
from gpmbench.pipeline.planned import Jobs
from gpmbench.pipeline.targets import Targets
from gpmbench.report import printing
from gpmbench.report.summary import summarise
from gpmbench.studies.dedup import similarity
from gpmbench.studies.dedup.checkpoints import Saves
from gpmbench.studies.dedup.common import BY_CONTENT, FIXED, FULL, IN_PLACE, SAME, SCATTERED
from gpmbench.studies.dedup.job import MOST_BYTES, MeasureDedup, check_files
from gpmbench.studies.dedup.reports import dedup
from gpmbench.studies.dedup.results import DedupCell, Observation
from gpmbench.studies.sharing.hasher import Hasher
from gpmbench.studies.sharing.results import Case, PairsCell, Run, Share
from gpmbench.studies.sharing.tenant import Recipe
from libgpm import Checkpoint, Pool
from support.cases import SIZES
from support.plans import plan_for
from support.rig import ROOT

pytestmark = pytest.mark.slow

KERNELS = STUDIES / "dedup/dedup.cu"
RECORDED = ROOT / "results/reference/h200"
SIZE = 1 << 20


def percent(observations):
    return {(o.subject, o.version, o.method): 100 * o.count / o.size for o in observations}


def test_only_cutting_by_content_survives_insertions(rig):
    found = percent(similarity.of_edits(rig.device, SIZE, seed=1))
    assert 100 * 254 / 256 <= found["1 overwrite", 2, IN_PLACE] < 100
    assert found["25 insertions", 2, FIXED] < 20 < 80 < found["25 insertions", 2, BY_CONTENT]


def test_files_of_different_lengths_and_moved_chunks(rig, tmp_path):
    a, b, c = (np.random.default_rng(seed).bytes(4096) for seed in range(3))
    for name, content in {"1": a + b, "2": a + c + b + c, "3": b"x"}.items():
        (tmp_path / name).write_bytes(content)
    found = percent(similarity.of_files(rig.device, sorted(tmp_path.iterdir())))
    assert (found["2", 2, IN_PLACE], found["2", 2, FIXED], found["3", 3, FIXED]) == (25, 50, 0)


def test_training_leaves_little_alike_and_appending_much(rig):
    trained = percent(similarity.of_workload(rig.workload("dnn", {"steps": 20, "batch": 4})))
    assert trained["DNN", 2, IN_PLACE] < 10
    sums = rig.workload("ps", {"arrays": 4, "length": 10240, "step": 1})
    assert percent(similarity.of_workload(sums))["PS", 3, IN_PLACE] == pytest.approx(75, abs=0.1)
    table = similarity.of_workload(rig.workload("kvs", SIZES["kvs"]))
    assert {seen.version for seen in table} == {2, 3}


def test_saves_write_one_step_s_chunks_or_two(rig, pool):
    saves = Saves(Bench(rig.device, rig.kernels(KERNELS), pool, SIZE, 1, 1))
    chunks = {(seen.method, seen.share): seen.count // 4096 for seen in saves.observe()}
    assert chunks[SAME, 0.25] == 64 < chunks[SCATTERED, 0.25] <= 128 < 256 <= chunks[FULL, None]


def test_a_save_of_other_data_is_noticed(emulated, shm, monkeypatch):
    def save(self, step, save=Checkpoint.save):
        saves.array[5:6].fill_bytes(int(saves.expected[5]) ^ 1)
        save(self, step)

    bench = Bench(
        emulated.device, emulated.kernels(KERNELS), Pool(emulated.device, shm), SIZE, 1, 1
    )
    saves = Saves(bench)
    monkeypatch.setattr(Checkpoint, "save", save)
    with pytest.raises(WrongAnswer, match="the pool's digest"):
        list(saves.observe())


@pytest.mark.parametrize("broken", [False, True])
def test_hashing_is_held_against_hashlib(emulated, broken):
    """In a process of its own, since it forks."""
    program = f"""if True:
        import hashlib, pathlib, sys
        from gpmbench.studies.dedup.hashing import Hashing
        if {broken}:
            hashlib.sha256 = hashlib.sha3_256
        for seen in Hashing(pathlib.Path(sys.argv[1]), {SIZE}, 1, 1).observe():
            print(seen.subject, seen.method, seen.chunk)
    """
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "scripts"), *sys.path])}
    command = [sys.executable, "-c", program, emulated.binding]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert ("WrongAnswer: the digests" in done.stderr) == broken
    assert ("integrity hashlib, all cores 4096" in done.stdout) != broken


def test_the_tenant_s_check_needs_a_round(rig, shm):
    kernels = rig.builds.kernels(KERNELS)
    recipe = Recipe(name="sha256", scale="smoke", seed=1, binding=rig.binding, kernels=kernels)
    tenant = Hasher(recipe, shm)
    tenant.spoil()
    with pytest.raises(WrongAnswer):
        tenant.check()
    tenant.work()
    tenant.check()


@pytest.mark.parametrize(
    ("names", "why"),
    [
        (["good"], "2 to 16 files, and names 1"),
        (["good"] * 17, "names 17"),
        (["good", "."], "not a file"),
        (["good", "empty"], "is empty"),
        (["huge", "good"], "over 4 GiB"),
    ],
)
def test_unusable_files_are_refused(tmp_path, names, why):
    for name, size in {"good": 1, "empty": 0, "huge": MOST_BYTES + 1}.items():
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
    with pytest.raises(UserError, match=why):
        check_files([tmp_path / name for name in names])


def test_changing_a_file_redoes_its_cell_alone(tmp_path):
    files = [tmp_path / "a {b}", tmp_path / "c"]
    stamps = []
    for content in (b"1", b"22"):
        for file in files:
            file.write_bytes(content)
        plan = plan_for(out=tmp_path / "out", dedup_files=files)
        stamps.append(
            [Jobs(plan).add(MeasureDedup.of(plan, cell)).version for cell in ("files", "edits")]
        )
    assert [before != after for before, after in zip(*stamps, strict=True)] == [True, False]


@pytest.fixture
def run(tmp_path):
    """Made-up results on the recorded H200: hashing meets its target, and the save misses its."""

    def seen(subject, method, seconds=None, **more):
        took = seconds and timing([seconds])
        return Observation(
            subject=subject, method=method, size=10**9, chunk=4096, timing=took, **more
        )

    cells = {
        "files": [seen("[b]$x$", cut, version=2, count=10**8) for cut in dedup.CUTS],
        "hashing": [seen("sha256", "GPU", 0.002), seen("integrity", "GPU", 0.004)],
        "checkpoints": [
            seen("save", FULL, 0.02, count=10**9),
            seen("save", SCATTERED, 0.01, share=0.05, count=10**8),
        ],
    }
    (tmp_path / "machine.json").write_bytes((RECORDED / "machine.json").read_bytes())
    like = DedupCell.read(RECORDED / "raw/speed/link.json").model_copy(update={"workload": "dedup"})
    for name, observations in cells.items():
        fields = {"mode": name, "observations": observations}
        like.model_copy(update=fields).write(tmp_path / f"raw/dedup/{name}.json")

    def ran(sharing, **seconds):
        facts = {"items": 1, "unit": "", "durability": "", "edges": [0, 1], "kernels": {}}
        shares = [Share(timing=timing([each]), **facts) for each in seconds.values()]
        return Run(
            tenants=tuple(seconds), sharing=sharing, status="ok", window=(0, 1), shares=shares
        )

    pair = ("sha256", "sgemm")
    case = Case(file="", name="1", device="", tenants=pair, keywords=pair, sharings=("mps",))
    runs = [ran("alone", sha256=1), ran("alone", sgemm=1), ran("mps", sha256=2, sgemm=4)]
    PairsCell(**like.model_dump(), cases=[case], runs=runs).write(
        tmp_path / "raw/dedup/neighbours.json"
    )
    return tmp_path


def report(run):
    targets = Targets(plan_for(replay=run, out=run / "out"))
    assert "dedup" in targets.in_html
    dedup.write(run / "machine.json", targets.cells("dedup"), run)
    printing.show([shown := summarise(dedup.__name__, run / "machine.json", run / "dedup.tsv")])
    return pd.read_csv(run / "dedup.tsv", sep="\t"), shown


def test_a_recording_is_reported_and_its_targets_judged(run, capsys):
    table, shown = report(run)
    assert table["value"].tolist() == [10, 10, 10, 500, 250, 1, 2, 25, 50]
    assert table.dropna(subset="target")["met"].tolist() == ["yes", "no"]
    assert shown.passed
    assert "[b]$x$" in capsys.readouterr().out
    assert min((run / f"dedup.{suffix}").stat().st_size for suffix in ("png", "pdf")) > 10_000


def test_failed_cells_are_gaps(run, capsys):
    for path in (run / "raw/dedup").glob("[fhc]*.json"):
        DedupCell.read(path).model_copy(update={"status": "failed", "reason": "It broke."}).write(
            path
        )
    table, shown = report(run)
    assert table["value"].dropna().tolist() == [25, 50]
    assert not shown.passed
    assert "hashing, checkpoints failed: It broke." in capsys.readouterr().out
