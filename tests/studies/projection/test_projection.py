import numpy as np
import pytest

from gpmbench.core.errors import UserError
from gpmbench.core.results import Cell
from gpmbench.report.frame import Frame
from gpmbench.report.summary import summarise
from gpmbench.studies.projection import counting, model
from gpmbench.studies.projection.job import CountStores, count
from gpmbench.studies.projection.results import MODES, Blocks, Counted, Counts, read
from gpmbench.studies.projection.settings import SHIPPED, read_medium
from libgpm.crash.record import DMA, KERNEL, ORIGIN, STORE, Record
from report.made_up import ROOT, targets
from support.plans import CONFIG, plan_for
from support.tables import rows_of

RECORDED = ROOT / "results/reference/h200"
OPTANE = (SHIPPED / "optane.yaml").read_text()


def blocks_of(stores, source=KERNEL):
    """From (offset, size, thread block). Returns the sequential, unaligned and random blocks."""
    entries = np.array([(0, 1, at, size, 0, 0, source) for at, size, _ in stores], STORE)
    origins = np.array([(0, 0, block, 0) for *_, block in stores], ORIGIN)
    found = counting.blocks(Record(entries, np.zeros(0, np.uint8), [], 1, origins), 256)
    assert sum(written.bytes for _, written in found) == entries["size"].sum()
    return tuple(written.blocks for _, written in found)


def test_each_pattern_is_told_from_the_others():
    assert blocks_of([(0, 2560, 0)], DMA) == (10, 0, 0)
    assert blocks_of([(64, 2560, 0)], DMA) == (9, 2, 0)
    assert blocks_of([(512 * n, 16, 0) for n in range(100)]) == (0, 0, 100)
    assert blocks_of([(256 * n + 8, 4, 0) for n in range(100)]) == (0, 0, 100)


def test_a_block_s_threads_combine_in_any_order_and_other_blocks_only_in_the_buffer():
    def halves(count, other):
        return [(256 * n + 128 * half, 128, other * half) for half in (0, 1) for n in range(count)]

    assert blocks_of(halves(100, other=0)) == (100, 0, 0)
    assert blocks_of(halves(64, other=1)) == (64, 0, 0)
    assert blocks_of(halves(100, other=1)) == (0, 200, 0)


def test_a_word_that_is_stored_again_after_it_left_the_buffer_counts_again():
    others = [(256 * n + 8, 8, 0) for n in range(1, 100)]
    assert blocks_of([(8, 8, 0), (8, 8, 0), *others]) == (0, 0, 100)
    assert blocks_of([(8, 8, 0), *others, (8, 8, 0)]) == (0, 0, 101)


def test_real_kernels_have_the_patterns_that_their_source_shows(emulated, shm):
    workload = emulated.workload("db_update", {"rows": 64_000, "transactions": 1})
    store = emulated.store(workload, shm)
    counts = count(workload, store, seed=1)
    assert (counts.bytes, counts.commits) == (store.bytes_persisted(), 1)
    # The log's 20 bytes of each 24 are coalesced, and nearly each block of the column changes.
    assert counts.blocks[256].sequential.bytes == pytest.approx(20 * workload.items, rel=0.03)
    assert counts.blocks[256].random.blocks == pytest.approx(1000 * (1 - 0.95**64), rel=0.05)


def test_the_model_by_hand():
    blocks = Blocks(sequential={"blocks": 1250}, unaligned={"bytes": 313}, random={"blocks": 72})
    counts = Counts(bytes=1_340_000, commits=2, fences=1, blocks={256: blocks})
    names = {"workload": "w", "label": "w", "kind": "native", "commit": ""}
    sizes = {"sizes": {}, "projected_sizes": {}, "byte_factor": 1000, "commit_factor": 50}
    counted = Counted(**names, **sizes, modes=dict.fromkeys(MODES, counts))
    gpm, files = (model.seconds(counted, mode, read_medium("optane")) for mode in ("gpm", "cap-fs"))
    assert gpm == pytest.approx(100 * 6.33e-6 + 1000 * (25_600 + 100 + 6400) * 1e-9)
    assert files == pytest.approx(100 * 17.5e-6 + 1)


@pytest.mark.parametrize("name", CONFIG["sizes"])
def test_a_miniature_grows_to_the_bytes_that_the_gpu_persisted(name):
    counted, job = read(RECORDED / f"raw/projection/{name}.json"), CountStores.of(plan_for(), name)
    assert (job.problem.sizes, job.byte_factor) == (counted.sizes, counted.byte_factor)
    for mode, counts in counted.modes.items():
        measured = Cell.read(RECORDED / f"raw/{name}/{mode}.json").bytes_persisted
        assert counts.bytes * counted.byte_factor == pytest.approx(measured, rel=0.03)


def test_a_users_medium_is_projected_in_a_replay_and_an_edit_redoes_it(tmp_path, monkeypatch):
    monkeypatch.setattr(Frame, "save", lambda *arguments: None)
    own = tmp_path / "my [disk].yaml"
    own.write_text(OPTANE.replace("compare_with: paper", "").replace("value: 12.5\n", "value: 5\n"))
    settings = {"replay": RECORDED, "out": tmp_path, "media": f"Optane, {own}", "workloads": "hs"}
    (job := (run := targets(**settings)).report_job("projection")).run()
    rows = rows_of(job.output)
    columns = "workload mode medium seconds speedup paper_speedup gbps paper_gbps"
    assert list(rows[0])[:8] == columns.split()
    gpm = {row["medium"]: row for row in rows if row["mode"] == "gpm"}
    assert float(gpm["my [disk]"]["gbps"]) == pytest.approx(5, rel=0.01)
    assert (gpm["optane"]["paper_gbps"], gpm["my [disk]"]["paper_gbps"]) == ("12.6", "")
    assert {row["basis"] for row in rows} == {"modelled"}
    assert "modelled" in summarise(run.modules["projection"], job.machine, job.output).title
    own.write_text(OPTANE)
    assert targets(**settings).report_job("projection") != job


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no lines"),
        ("a: [", "Cannot read"),
        ("#" * 70_000, "too large"),
        (OPTANE.replace("random_gbps", "randon_gbps"), "randon_gbps"),
        (OPTANE.replace("value: 0.72", "value: 0"), "random_gbps.value"),
        (OPTANE.replace("value: 0.72", "value: .nan"), "random_gbps.value"),
        (OPTANE.replace("value: 256", "value: 128"), "at 64 and at 256"),
        (OPTANE + "file_gbps: 2", "source: TEXT"),
    ],
    ids=range(8),
)
def test_a_faulty_medium_is_refused_with_its_cause(tmp_path, text, message):
    (path := tmp_path / "own.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        plan_for(media=str(path))
