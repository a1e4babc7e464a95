"""The study at smoke scale, its checks, its time limit and its report."""

import itertools

import numpy as np
import pandas as pd
import pytest

from gpmbench.core.errors import UserError, WrongAnswer
from gpmbench.core.layout import STUDIES
from gpmbench.core.results import Gpu, Machine
from gpmbench.report import tsv
from gpmbench.studies.allocators import cases, contenders
from gpmbench.studies.allocators.graph import DynamicGraph, GraphCase
from gpmbench.studies.allocators.job import build_with
from gpmbench.studies.allocators.measuring import AllCases
from gpmbench.studies.allocators.reports import allocators
from gpmbench.studies.allocators.reports.table import COLUMNS, tabulate
from gpmbench.studies.allocators.requests import Requests
from gpmbench.studies.allocators.results import AllocatorsCell
from gpmbench.studies.allocators.sampling import TooSlowError, sample
from gpmbench.workloads.inputs.graphs import read_graph
from libgpm import Pool
from support.rig import BUILDS, ROOT

pytestmark = pytest.mark.slow

KERNELS = STUDIES / "allocators/allocators.cu"
H100 = Gpu(name="NVIDIA H100", architecture="sm_90", memory_bytes=80 << 30, driver="580")
MACHINE = Machine(
    **dict.fromkeys(("host", "cpu", "system", "pool", "compiler", "commit"), "made up"),
    **{"cores": 1, "memory_bytes": 1, "backend": "cuda", "gpu": H100, "versions": {}},
    **{"pool_kind": "tmpfs", "durability": "process"},
)


@pytest.fixture
def star(tmp_path):
    """A hub whose block spans pages, its leaves, and a vertex with no edge."""
    lines = ["%%MatrixMarket matrix coordinate pattern symmetric", "300 300 298"]
    (tmp_path / "star.mtx").write_text("\n".join(lines + [f"{v} 1" for v in range(2, 300)]))
    return GraphCase(read_graph(tmp_path / "star.mtx"), 200, 1)


def run(rig, shm, graph):
    compiled, pool = rig.builds.kernels(KERNELS), Pool(rig.device, shm)
    return AllCases(rig.device, compiled, pool, cases.SIZES["smoke"], graph, 1, 1, 60).run("heaps")


def test_every_case_is_verified_on_a_graph_from_a_file(rig, shm, star):
    found = run(rig, shm, star).details["allocator_cases"]
    tests = {(case.allocator, case.test) for case in found if case.status == "ok"}
    wanted = set(cases.OPERATIONS) - ({"registers"} if rig.device.emulated else set())
    assert tests == {*itertools.product(("bump", "volatile", "persistent"), wanted)} | {
        ("prefix sum", "output")
    }
    shares = [c.samples[0] for c in found if c.test == "exhaustion" and c.allocator != "bump"]
    assert len(shares) == 24
    assert 90 <= min(shares) <= max(shares) < 100


@pytest.mark.slow
def test_a_users_allocator_runs_every_case_and_is_checked(rig, shm, star, tmp_path):
    def measured(header):
        compiled, pool = (
            build_with(header, rig.toolchain.architecture, BUILDS),
            Pool(rig.device, shm),
        )
        every = AllCases(rig.device, compiled, pool, cases.SIZES["smoke"], star, 1, 1, 60)
        return every.run("user").details["allocator_cases"]

    example = ROOT / "examples/allocator/stack.cuh"
    found = {case.test for case in measured(example) if case.status == "ok"}
    assert found | {"registers"} == set(cases.OPERATIONS)
    (wrong := tmp_path / "wrong.cuh").write_text(example.read_text().replace("+ 15", ""))
    with pytest.raises(WrongAnswer, match="overlap"):
        measured(wrong)


@pytest.mark.parametrize(
    ("addresses", "fault"),
    [
        ([64, 0], "refused"),
        ([64, 136], "misaligned"),
        ([64, 112], "overlap"),
        ([64, 208], "outside"),
    ],
)
def test_the_check_of_addresses_can_fail(addresses, fault):
    allocator = contenders.Allocator()
    allocator.name, allocator.room = "made up", range(64, 256)
    with pytest.raises(WrongAnswer, match=fault):
        allocator.check(None, np.array(addresses), np.array([64, 64]))


@pytest.mark.parametrize(
    ("kernel", "fault"),
    [
        ("take", "refused"),
        ("give_back", "still counts as taken"),
        ("emit_packed", "prefix sum"),
        ("update_graph", "edges after insert"),
    ],
)
def test_a_kernel_that_does_nothing_fails(emulated, star, monkeypatch, kernel, fault):
    device, kernels = emulated.device, emulated.kernels(KERNELS)
    prepare = kernels.prepare
    monkeypatch.setattr(
        kernels, "prepare", lambda name, *rest: list if kernel in name else prepare(name, *rest)
    )
    heap, requests = (
        contenders.Volatile(device, 1 << 20),
        Requests(device, kernels, np.full(50, 64)),
    )

    def everything():
        requests.cycle(heap, 0, 1)
        requests.emit_packed(1)
        star.run(DynamicGraph(device, kernels, star.graph), heap, 1)

    with pytest.raises(WrongAnswer, match=fault):
        everything()


@pytest.mark.parametrize("power", [1, 1.5, 2])
@pytest.mark.parametrize("seconds", [0.01, 0.3, 0.9, 1.2, 30, 3000])
def test_a_slow_case_is_bounded_before_it_is_launched(seconds, power):
    spent = [0]

    def trial(divisor):
        spent.append(seconds / divisor**power)
        return {"malloc": spent[-1]}

    def samples():
        return sample(trial, 9, 1, True, now=lambda: sum(spent))["malloc"]

    if seconds > 1:
        with pytest.raises(TooSlowError):
            samples()
    else:
        assert samples() == [seconds] * {0.01: 9, 0.3: 2, 0.9: 1}[seconds]
    assert max(spent) <= 1 or len(spent) == 2
    assert sum(spent) <= 2 or len(spent) == 2


@pytest.fixture
def cells(emulated, shm, star):
    """As if from an H100, where device malloc's larger cases were given up."""
    outcome, seconds = (
        run(emulated, shm, star),
        {"bump": 1e-5, "volatile": 4e-5, "persistent": 5e-4},
    )
    ours = [
        case.model_copy(update={"samples": [seconds[case.allocator] * n for n in (0.5, 1, 4.5)]})
        if (case.test, case.operation) == ("thread", "malloc")
        else case
        for case in outcome.details["allocator_cases"]
    ]
    given_up = {"status": "timeout", "reason": "Too slow.", "samples": []}
    theirs = [
        case.model_copy(
            update={"allocator": "device", "samples": [8e-3]}
            | (given_up if case.test == "graph" or (case.size or 0) > 256 else {})
        )
        for case in ours
        if case.allocator == "volatile" and case.status == "ok"
    ]
    facts = {"label": "", "kind": "library", "mode": "gpm", "backend": "cuda", "status": "ok"}
    facts |= {"durability": "process", "scale": "standard", "commit": "made up"}
    return [
        AllocatorsCell(workload=name, **facts, timing=outcome.timing, allocator_cases=found)
        for name, found in (("heaps", ours), ("device", theirs))
    ]


def report(cells, directory):
    MACHINE.write(directory / "machine.json")
    paths = [directory / f"{cell.workload}.json" for cell in cells]
    for cell, path in zip(cells, paths, strict=True):
        cell.write(path)
    allocators.write(directory / "machine.json", paths, directory)
    table = directory / "allocators.tsv"
    return tsv.read(table, COLUMNS), allocators.summary(MACHINE, table)


def test_the_report_judges_the_targets_and_a_case_given_up_is_no_failure(cells, tmp_path):
    table, summary = report(cells, tmp_path)
    targets = table[table["test"] == "target"]
    assert list(targets["median"][:3]) == pytest.approx([4, 200, 16])
    assert list(targets["met"]) == ["yes", "yes", "no", "yes", "yes"]
    row = table.query("allocator == 'bump' and test == 'thread' and operation == 'malloc'").iloc[0]
    assert list(row[["mean", "median", "minimum", "maximum"]]) == [2e-5, 1e-5, 5e-6, 4.5e-5]
    assert not table.duplicated(["test", "allocator", "operation", "threads", "size"]).any()
    assert summary.passed
    assert "timeout" in {gap.status for gap in summary.gaps}
    elsewhere = tabulate(MACHINE.model_copy(update={"gpu": None}), cells)
    assert set(elsewhere["met"]) == {""}


def test_a_cell_that_fails_is_a_failure_and_judges_nothing(cells, tmp_path):
    failed = cells[0].model_copy(update={"status": "failed", "reason": "Wrong answer."})
    table, summary = report([failed], tmp_path)
    assert not summary.passed
    assert pd.isna(table["median"]).all()
    assert set(table["met"]) == {""}


@pytest.mark.parametrize("damage", [{"samples": []}, {"samples": [np.nan]}, {"test": "other"}])
def test_a_damaged_case_is_refused(cells, damage):
    cells[0].allocator_cases[0] = cells[0].allocator_cases[0].model_copy(update=damage)
    with pytest.raises(UserError, match="marked ok"):
        tabulate(MACHINE, cells)
