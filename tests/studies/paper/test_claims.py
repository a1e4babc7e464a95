import os
import re
from pathlib import Path

import pytest

from gpmbench.core.timing import summarise
from gpmbench.pipeline.targets import Targets
from gpmbench.report import paper
from gpmbench.report.interval import Interval
from gpmbench.studies.crashtest.findings import Findings
from gpmbench.studies.paper.reports.verdicts import judge
from gpmbench.studies.paper.results import SweepCell
from report.made_up import ROOT, around
from support.plans import CONFIG, plan_for
from support.tables import rows_of

UNTESTABLE = "not testable here"
CHECKPOINTS = "GPM beats CAP-fs on checkpoints"
PLATEAU = "No number of CPU threads persists twice as fast as one"
KVS_BYTES = "CAP persists more bytes than GPM in gpKVS"
HCL = "HCL beats the conventional log in gpDB (U)"
INSERTS = "On average, HCL inserts faster than the conventional log"
FENCING = "Fencing in the kernel beats that flush"
RECOVERS = "Every workload recovers from crashes at random points"
TUNED = "GPM still beats cap-tuned on every workload"


@pytest.mark.parametrize(
    ("low", "high", "published", "neutral", "verdict"),
    [
        (8, 32, 16, 1, "reproduced"),
        (7.9, 17, 16, 1, "same direction"),
        (15, 32.1, 16, 1, "same direction"),
        (1.06, 1.1, 16, 1, "same direction"),
        (1.1, 1.15, 1.44, 1, "same direction"),
        (1.21, 1.3, 1.44, 1, "reproduced"),
        (1.05, 4, 16, 1, "contradicted"),
        (0.2, 0.3, 16, 1, "contradicted"),
        (1.05, 4.1, 16, 1, UNTESTABLE),
        (10, 39, 20, 100, "reproduced"),
        (80, 90, 20, 100, "same direction"),
        (110, 120, 20, 100, "contradicted"),
        (0.96, 1.04, 1, 1, "reproduced"),
        (1.06, 1.07, 1, 1, "contradicted"),
        (1, 1.07, 1, 1, UNTESTABLE),
        (2, 3, None, 1, "same direction"),
        (0.9, 1.04, None, 1, "contradicted"),
        (0.9, 1.2, None, 1, UNTESTABLE),
    ],
)
def test_the_rule(low, high, published, neutral, verdict):
    assert judge(Interval((low + high) / 2, low, high), published, neutral)[0] == verdict


def test_each_claim_measures_its_own_quantity(whole):
    whole.change("kvs/cap-fs", bytes_persisted=1200 * 10**9)
    rows = whole.build("claims", "claim")
    assert list(rows[CHECKPOINTS])[:5] == ["claim", "paper", "measured", "verdict", "reason"]
    expected = {
        "gpKVS outruns RocksDB": (3.1, 4, "reproduced"),
        "GPM beats a multi-threaded CPU on BFS": (2.8, 20, "same direction"),
        PLATEAU: (1.47, 2, UNTESTABLE),
        "1,024 GPU threads persist faster than 32": (4.04 / 0.32, 20, "reproduced"),
        "Up to 2,048 GPU threads persist faster than CPU threads": (
            4.04 / 1.47,
            3,
            "reproduced",
        ),
        CHECKPOINTS: (18.5, 12, "reproduced"),
        "GPM beats CAP-fs on transactions": (110, 12, "same direction"),
        "With eADR, GPM still beats CAP": (142 / 1.2, 6, "same direction"),
        HCL: (6.1, 4.5, "same direction"),
        INSERTS: (3.6, 2 ** (11 / 5), "same direction"),
        "Large checkpoints fill most of the link": (78.71, 80, "reproduced"),
        KVS_BYTES: (39.38, 30, "reproduced"),
        "CAP persists more bytes than GPM in gpDB (U)": (19.88, 1, "contradicted"),
        "Recovery is quicker than the operation in gpDB": (0.01, 15, "same direction"),
    }
    for claim, (published, measured, verdict) in expected.items():
        row = rows[claim]
        assert [float(row["paper"]), float(row["measured"])] == pytest.approx(
            [published, measured], rel=1e-3
        ), claim
        assert row["verdict"] == verdict, claim
    assert "one configuration" in rows["eADR speeds up GPM's transactions"]["reason"]
    assert "scale=paper" in rows["Recovery is quicker than the operation in gpKVS"]["reason"]
    assert whole.summary.passed


def test_with_ddio_off_gpm_meets_the_papers_gpm_and_fencing_is_judged(whole):
    assert whole.build("claims", "claim")[FENCING]["obstacle"] == "needs hardware"
    for name in CONFIG["sizes"]:
        whole.change(f"{name}/gpm", ddio="off")
        whole.change(f"{name}/gpm-ndp", ddio="on")
    rows = whole.build("claims", "claim")
    assert rows["GPM beats CAP-fs on BFS"]["paper"] == "85"
    assert (rows[FENCING]["measured"], rows[FENCING]["verdict"]) == ("4", "same direction")


def test_each_obstacle_has_its_name(whole):
    whole.change("bfs/gpm", timing=around(12, spread=0.99))
    rows = whole.build("claims", "claim")
    claims = (PLATEAU, "gpKVS outruns MatrixKV", "GPM beats CAP-fs on BFS", CHECKPOINTS)
    assert [rows[c]["obstacle"] for c in claims] == ["needs hardware", "not run", "too noisy", ""]


def test_a_gap_has_its_cause_only_on_the_side_that_it_explains(whole):
    claim = "GPM beats CAP-fs on BFS"
    assert "4-byte copies" in whole.build("claims", "claim")[claim]["reason"]
    whole.change("bfs/gpm", timing=around(0.001))
    assert "4-byte copies" not in whole.build("claims", "claim")[claim]["reason"]


def test_the_number_of_partitions_moves_the_value_and_not_the_verdict(whole):
    usual, more = (whole.build("claims", "claim", log_partitions=n) for n in (1024, 16384))
    for claim in (HCL, INSERTS):
        assert float(usual[claim]["measured"]) > float(more[claim]["measured"])
        assert usual[claim]["verdict"] == more[claim]["verdict"]
        assert "depends on the number of partitions" in usual[claim]["reason"]


def test_figure3_is_judged_within_the_papers_range(whole):
    points = SweepCell.read(whole.path("sweeps/persist")).points
    points[-1].timing = around(0.001)
    whole.change("sweeps/persist", points=points)
    row = whole.build("claims", "claim")["Up to 2,048 GPU threads persist faster than CPU threads"]
    assert float(row["measured"]) == pytest.approx(3)


def test_one_crash_in_a_thousand_contradicts_recovery(whole):
    def verdict(workloads, violations):
        for name in workloads:
            counts = {"crashes": 1000, "interrupted": 9, "violations": violations}
            found = Findings(subject=name, mode="gpm", method="kill", backend="cuda", **counts)
            found.write(whole.path(f"crashtest/kill/{name}/gpm"))
        return whole.build("claims", "claim")[RECOVERS]["verdict"]

    assert verdict(["hs"], 0) == UNTESTABLE
    assert verdict(["hs"], 1) == "contradicted"
    assert verdict(CONFIG["sizes"], 0) == "reproduced"


@pytest.mark.parametrize(
    ("asked", "begun", "taken"),
    [("claims", True, 1), ("paper", False, 0), ("paper", True, 4), ("crashtest claims", False, 4)],
)
def test_it_takes_the_crash_tests_that_exist_or_that_the_run_makes(tmp_path, asked, begun, taken):
    plan = plan_for(out=tmp_path, workloads="hs,bfs")
    if begun:
        found = Findings(subject="hs", mode="gpm", method="kill", backend="emulated")
        found.write(plan.cell("crashtest", "kill/hs/gpm"))
    cells = Targets(plan, asked.split).cells("claims")
    assert sum(cell.is_relative_to(plan.results / "raw/crashtest") for cell in cells) == taken


def test_one_workload_contradicts_a_claim_about_several(whole):
    whole.change("cfd/gpm", timing=around(24))
    row = whole.build("claims", "claim")[CHECKPOINTS]
    assert (row["verdict"], row["decided_by"], row["measured"]) == ("contradicted", "CFD", "0.5")


def test_the_open_question_names_winners_and_losers(whole):
    whole.change("bfs/cap-tuned", timing=around(2))
    whole.change("ps/cap-tuned", timing=around(0.5))
    row = whole.build("claims", "claim")[TUNED]
    assert (row["paper"], row["verdict"]) == ("", "contradicted")
    assert re.fullmatch(r"Ahead: BFS 2.00x\. No clear .*\. Behind: PS 0.500x\.", row["reason"])


@pytest.mark.parametrize("fault", ["missing", "failed", "outvoted", "one sample"])
def test_no_verdict_rests_on_less_than_verified_intervals(whole, fault):
    changes = {"failed": {"status": "failed"}, "outvoted": {"digest": "another"}}
    whole.change("hs/gpm", **changes.get(fault, {"timing": summarise([1.0])}))
    if fault == "missing":
        whole.path("hs/gpm").unlink()
    rows = whole.build("claims", "claim")
    for claim in (CHECKPOINTS, TUNED):
        assert (rows[claim]["verdict"], rows[claim]["measured"]) == (UNTESTABLE, "")
    assert rows["GPM beats CAP-fs on BFS"]["verdict"] == "same direction"
    assert whole.summary.passed is (fault not in changes)


@pytest.mark.parametrize("run", [{"backend": "emulated", "gpu": None}, {"scale": "smoke"}])
def test_only_bytes_count_in_the_emulator_or_at_smoke_scale(whole, run):
    whole.change_all(**run)
    whole.change("kvs/gpm", sizes={"sets": 4096, "batch": 8192})
    rows = whole.build("claims", "claim")
    judged = [row for row in rows.values() if row["measured"] or row["verdict"] != UNTESTABLE]
    assert [row["source"] for row in judged] == ["Table 4"] * 3
    assert "not the paper's" in rows[KVS_BYTES]["reason"]


def test_optanes_behaviour_is_judged_on_persistent_memory(whole):
    whole.change_all(pool_kind="devdax", durability="power")
    assert whole.build("claims", "claim")[PLATEAU]["verdict"] == "contradicted"


def test_the_docs_list_every_claim(whole):
    page = (ROOT / "docs/gpmbench/claims.md").read_text()
    assert [claim for claim in whole.build("claims", "claim") if claim not in page] == []


def test_our_copy_of_the_published_values_is_faithful():
    source = Path(os.environ.get("GPM_TEST_DATA", "/nonexistent"), "paper.tsv")
    if not source.exists():
        pytest.skip("GPM_TEST_DATA does not name a directory with paper.tsv")
    for row in rows_of(source):
        assert paper.values(row["item"])[row["subject"], row["series"]] == float(row["value"])
