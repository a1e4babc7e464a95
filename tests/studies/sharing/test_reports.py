"""A made-up study with round numbers, replayed."""

import subprocess
import sys

import pytest

from gpmbench.core.timing import summarise
from gpmbench.report.summary import summarise as summary_of
from gpmbench.studies.sharing.results import Counters, PairsCell, ProfileCell, Run, Share
from studies.sharing.studies import MACHINE, ROOT, case
from support.tables import rows_of

pytestmark = pytest.mark.slow

NAME = "<b>[red]$(touch x) {y} $a_"
STORES, DMA = ("checkpoint:gpm", "sgemm"), ("sgemm", "checkpoint:cap-tuned")


def run(tenants, sharing, *seconds):
    shares = [
        Share(
            items=100,
            unit="bytes",
            durability="",
            edges=[one * number for number in range(int(1 / one))],
            timing=summarise([0.9 * one, one, 1.1 * one]),
            kernels={"work": {"count": 4, "seconds": one / 4}},
        )
        for one in seconds
    ]
    return Run(tenants=tenants, sharing=sharing, status="ok", window=(0.105, 0.805), shares=shares)


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    home = tmp_path_factory.mktemp("sharing")
    MACHINE.write(home / "run/machine.json")
    cell = {"workload": "sharing", "label": "sharing", "kind": "library", "status": "ok"}
    cell |= {"backend": "cuda", "durability": "process", "scale": "standard", "commit": ""}
    cases = [
        case(*STORES, "time-sliced", "mps", name=NAME),
        case(*DMA, "time-sliced", "mps", name="b"),
        case(*STORES, "time-sliced", file="other.csv"),
        case(*STORES, file="other.csv", name="alone"),
    ]
    runs = [run((name,), "alone", 0.01) for name in (*STORES, DMA[1])]
    runs += [run(STORES, "time-sliced", 0.02, 0.04), run(DMA, "time-sliced", 0.0125, 0.01)]
    runs += [run(STORES, "mps", 0.01, 0.01)]
    runs += [Run(tenants=DMA, sharing="mps", status="timeout", reason="It hung.")]
    PairsCell(**cell, mode="pairs", cases=cases, runs=runs).write(
        home / "run/raw/sharing/pairs.json"
    )
    values = {"nanoseconds": 2e6, "sm_percent": 81.5}
    counters = [Counters(tenant="sgemm", kernel="sgemm", values=values)]
    ProfileCell(**cell, mode="profile", counters=counters).write(
        home / "run/raw/sharing/profile.json"
    )
    command = [sys.executable, "-m", "snakemake", "sharing", "-s", ROOT / "Snakefile", "-c2"]
    command += ["--config", "replay=run", "out=out"]
    return home, subprocess.run(command, cwd=home, capture_output=True, text=True)


def rows(replayed, name):
    return rows_of(replayed[0] / f"out/reports/{name}.tsv")


def numbers(row, *columns):
    return pytest.approx([float(row[column]) for column in columns])


def test_scores(replayed):
    sliced, mps, _, hung, _, alone = rows(replayed, "sharing")
    assert (sliced["case"], sliced["sharing"], mps["sharing"]) == (NAME, "time-sliced", "mps")
    scores = ("p1", "p2", "weighted_speedup", "fairness", "throughput", "rate2", "solo_rate2")
    assert numbers(sliced, *scores) == [0.5, 0.25, 0.75, 0.5, 75, 2500, 10000]
    assert numbers(mps, "fairness_low", "fairness", "fairness_high") == [(0.9 / 1.1) ** 2, 1, 1]
    assert (hung["status"], hung["p1"], hung["weighted_speedup"]) == ("timeout", "", "")
    assert (alone["sharing"], alone["p1"], alone["solo_rate1"]) == ("alone", "", "10000")


def test_means_keep_the_modes_apart_and_leave_gaps_out(replayed):
    means = {(r["file"], r["mode"], r["sharing"]): r for r in rows(replayed, "sharing_means")}
    stores, _, dma, hung, other, _ = means.values()
    assert (stores["mode"], dma["mode"], other["file"]) == ("gpm", "", "other.csv")
    assert numbers(stores, "weighted_speedup", "p2") == [0.75, 0.25]
    assert numbers(dma, "weighted_speedup") == [1.8]
    assert numbers(hung, "cases", "cases_verified") == [1, 0]


def test_the_finding_takes_the_neighbour_from_either_side(replayed):
    home, _ = replayed
    module = "gpmbench.studies.sharing.reports.sharing"
    notes = summary_of(module, home / "run/machine.json", home / "out/reports/sharing.tsv").notes
    assert len(notes) == 2
    assert "time-sliced, a neighbour loses 75% to kernel stores and 20% to DMA" in notes[1]


def test_timeline_and_kernels(replayed):
    lane = [r for r in rows(replayed, "sharing_timeline") if r["label"] == "sgemm (time-sliced)"]
    assert [int(row["round"]) for row in lane if row["counted"] == "1"] == list(range(4, 21))
    kernels = rows(replayed, "sharing_kernels")
    assert numbers(kernels[-1], "seconds", "sm_percent") == [0.002, 81.5]
    (shared,) = (r for r in kernels if (r["neighbour"], r["sharing"]) == (STORES[0], "time-sliced"))
    assert numbers(shared, "launches", "seconds") == [4, 0.01]


def test_a_gap_fails_the_run_once_everything_is_written(replayed):
    home, ended = replayed
    assert ended.returncode == 1
    assert "b (MPS) timeout: It hung." in ended.stdout
    assert NAME.split()[0] in ended.stdout
    assert len([*home.glob("out/reports/*.png"), *home.glob("out/reports/*.pdf")]) == 6


def test_a_bad_file_stops_the_run_before_any_job(tmp_path):
    (tmp_path / "a {b}.csv").write_text("testcase_no,exec1_name,exec2_name\n1,spmv,sgem\n")
    command = [sys.executable, "-m", "snakemake", "sharing", "-s", ROOT / "Snakefile", "-c1"]
    command += ["--config", "backend=emulated", "out=out", "sharing_cases=a {b}.csv"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 2
    assert "a {b}.csv, line 2: there is no program 'sgem'. Did you mean sgemm?" in ended.stderr
    assert not list(tmp_path.glob("out/*"))
