"""On the recorded H200's Figure 9, with made-up paths whose latency and bandwidth are known."""

import shutil
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

from gpmbench.core.errors import UserError
from gpmbench.core.results import Cell
from gpmbench.core.timing import Stopwatch
from gpmbench.core.timing import summarise as timing
from gpmbench.harness.trial import run_once
from gpmbench.harness.workload import find_workload
from gpmbench.pipeline.targets import Targets
from gpmbench.report import printing
from gpmbench.report.summary import summarise
from gpmbench.studies.movement.paths import CELLS, LARGEST, routes
from gpmbench.studies.movement.reports.movement_floors import steps
from gpmbench.studies.movement.results import Curve, MovementCell, Transfer
from gpmbench.studies.movement.study import STUDY
from support.cases import SIZES
from support.plans import plan_for

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[3]
RECORDED = ROOT / "results/reference/h200"
LINES = {"store": (10e-6, 40e9), "kernel_dma": (20e-6, 50e9), "tuned": (60e-6, 8e9)}
LINES |= {"gpm": (20e-6, 4e9), "fsync": (15e-6, 4e9), "flush": (15e-6, 13e9)}


def seconds(route, size):
    latency, bandwidth = LINES.get(route.name) or LINES.get(route.method, (8e-6, 55e9))
    return latency + size * max(1, (route.senders or 1) / 4) / bandwidth


def curve(route):
    transfers = [
        Transfer(size=size, repetitions=1, timing=timing([seconds(route, size)]))
        for size in route.sizes
    ]
    return Curve(path=route.name, transfers=transfers)


class Run:
    def __init__(self, directory):
        self.directory = directory
        ignored = shutil.ignore_patterns("crashtest", "reports", "movement")
        shutil.copytree(RECORDED, directory, ignore=ignored)

    def add_study(self):
        like, largest = (
            MovementCell.read(self.directory / "raw/speed/link.json"),
            LARGEST["standard"],
        )
        for name in CELLS:
            fields = {"workload": "movement", "mode": name, "sizes": {"bytes": largest}}
            fields["curves"] = list(map(curve, routes(name, largest)))
            like.model_copy(update=fields).write(self.cell(name))
        return self

    def cell(self, name):
        return self.directory / f"raw/movement/{name}.json"

    def change(self, name, path=None, **fields):
        cell = MovementCell.read(self.cell(name))
        if path:
            curves = [c.model_copy(update=fields) if c.path == path else c for c in cell.curves]
            fields = {"curves": curves}
        cell.model_copy(update=fields).write(self.cell(name))

    def targets(self):
        return Targets(plan_for(replay=self.directory, out=self.directory))

    def report(self, name):
        targets, machine = self.targets(), self.directory / "machine.json"
        module = import_module(f"gpmbench.studies.movement.reports.{name}")
        module.write(machine, targets.cells(name), targets.directory)
        self.summary = summarise(module.__name__, machine, targets.files(name)[0])
        return pd.read_csv(targets.files(name)[0], sep="\t")


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "run").add_study()


@pytest.fixture
def no_plot(monkeypatch):
    monkeypatch.setattr("gpmbench.report.frame.Frame.save", lambda *arguments: None)


def test_every_report_is_written_despite_gaps(run, capsys):
    run.change("kernels", "store", status="failed", reason="[red]Wrong$", transfers=[])
    run.change("scattered", status="timeout", reason="Too slow.", curves=[])
    run.cell("mpi_staged").unlink()
    for name in STUDY.reports:
        run.report(name)
        printing.show([run.summary])
        assert all(file.stat().st_size for file in run.targets().files(name))
        assert run.summary.passed == (name in ("movement_injection", "movement_floors"))
    assert "store failed: [red]Wrong$" in capsys.readouterr().out
    rows = pd.read_csv(run.directory / "reports/movement.tsv", sep="\t")
    assert not rows.duplicated(["path", "bytes"]).any()
    assert (rows["seconds"].notna() == (rows["status"] == "ok")).all()
    status = rows.groupby("path")["status"].first()
    paths = ["load", "store", "gather_4GiB", "mpi_staged"]
    assert list(status[paths]) == ["ok", "failed", "timeout", "unavailable"]


def test_held_out_sizes_judge_the_fit_and_do_not_move_it(run):
    (route,) = (route for route in routes("copies", LARGEST["standard"]) if route.name == "fsync")
    transfers = curve(route).transfers
    for transfer in transfers[1::2]:
        transfer.timing = timing([2 * transfer.timing.median])
    run.change("copies", "fsync", transfers=transfers)
    row = run.report("movement_fits").set_index("path").loc["fsync"]
    columns = ["modelled_latency_seconds", "modelled_gb_per_second", "fit_error", "held_out_error"]
    assert list(row[columns]) == pytest.approx([15e-6, 4, 0, 0.5], abs=1e-9)
    assert run.summary.notes[-1] == "Above the target of 15%: fsync."


def test_a_floor_is_steps_and_bytes_on_the_modes_path(run, no_plot):
    run.change("copies", "flush", status="failed", reason="Broken.", transfers=[])
    rows = run.report("movement_floors").set_index(["workload", "mode"])
    assert len(rows) == 44
    for mode, (latency, bandwidth) in {"cap-fs": LINES["fsync"], "gpm": (8e-6, 55e9)}.items():
        cell, row = MovementCell.read(RECORDED / f"raw/bfs/{mode}.json"), rows.loc["bfs", mode]
        floor = cell.items * latency + cell.bytes_persisted / bandwidth
        assert row["modelled_floor_seconds"] == pytest.approx(floor)
        assert row["modelled_share"] == pytest.approx(floor / cell.timing.median)
    assert set(rows[rows["modelled_share"].isna()].index.get_level_values("mode")) == {"cap-mm"}


def test_no_floor_comes_from_another_machine(run, no_plot):
    for name in CELLS:
        run.change(name, host="another")
    row = run.report("movement_floors").set_index(["workload", "mode"]).loc["bfs", "cap-fs"]
    assert row["status"] == "unavailable"
    assert "another machine" in row["reason"]


@pytest.mark.parametrize("name", SIZES)
def test_steps_are_the_commits_that_a_workload_makes(emulated, shm, name):
    workload = emulated.workload(name, find_workload(name).crash_sizes)
    store, commits = emulated.store(workload, shm, "cap-fs"), []
    commit = store.commit
    store.commit = lambda *given, **named: commits.append(commit(*given, **named))
    run_once(workload, store, Stopwatch(emulated.device))
    counts = {"items": workload.items, "item_unit": workload.item_unit}
    assert steps(
        Cell.model_construct(mode="gpm", sizes=workload.sizes.model_dump(), **counts)
    ) == len(commits)


def test_the_winner_changes_where_the_lines_cross(run, no_plot):
    rows = run.report("movement_crossover")
    sparse = rows[rows["label"] == "scattered over 4 GiB"].set_index("changed_bytes")
    # 40 us of latency are worth 320,000 bytes, at 4 against 8 GB/s.
    assert list(sparse.loc[[2**17, 2**19], "modelled_winner"]) == ["gpm", "cap-tuned"]
    assert sparse.loc[2**17, "changed_share"] == pytest.approx(2**-15)
    dense = rows[rows["change"] == "contiguous"].set_index("changed_bytes")
    assert list(dense.loc[[4, 2**21, 2**28], "modelled_winner"]) == ["gpm", "tie", "cap-tuned"]


def test_the_injection_limit_is_where_the_rate_stops_rising(run, no_plot, capsys):
    rows = run.report("movement_injection").set_index(["path", "bytes"])
    assert rows.loc[("streams_16", 2**24), "gb_per_second"] == pytest.approx(220, rel=0.01)
    printing.show([run.summary])
    lines = [line for line in capsys.readouterr().out.splitlines() if "16 MiB" in line]
    assert [line.split()[-3:] for line in lines] == [["4", "of", n] for n in ("16", "8", "4")]
    assert ["or more" in line for line in lines] == [False, False, True]


def test_a_curve_that_lacks_a_size_is_refused(run):
    run.change("copies", "d2d", transfers=[])
    with pytest.raises(UserError, match="every size of d2d"):
        run.report("movement_fits")


def test_the_study_joins_the_html_report_once_it_has_results(tmp_path):
    run = Run(tmp_path / "run")
    assert "movement" not in run.targets().in_html
    with pytest.raises(UserError, match="no results for movement"):
        run.targets().parts("movement")
    assert "movement" in run.add_study().targets().in_html
