import csv
import os
import re
import subprocess
import sys

import pytest

from gpmbench.core.errors import UserError
from gpmbench.core.results import Cell
from gpmbench.studies.sweep.job import MeasurePoint
from gpmbench.studies.sweep.points import points
from support.plans import plan_for
from support.rig import ROOT


def planned(**settings):
    plan = plan_for(**settings)
    return [MeasurePoint.of(plan, f"{point.name}/gpm") for point in points(plan.settings)]


@pytest.mark.parametrize("values", ["8,4,8", " 4, 8,", [8, 4]])
def test_the_points_differ_in_one_size_and_share_their_kernels(values):
    first, second = planned(workloads="ps,hs", sweep_size="arrays", sweep_values=values)
    assert first.spec.sizes | {"arrays": 8} == second.spec.sizes != first.spec.sizes
    assert first.spec.kernels == second.spec.kernels
    assert first.spec.data != second.spec.data


def test_by_default_it_halves_each_workloads_first_size():
    assert [job.sizes["side"] for job in planned(workloads="hs")] == [32, 64, 128]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sweep_size": "sied"}, "Did you mean side"),
        ({"sweep_values": 4}, "needs a size"),
        ({"sweep_size": "side", "sweep_values": "4,x"}, "sweep_values"),
        ({"sweep_size": "side", "sweep_values": "4,0"}, "greater than 0"),
        ({"sweep_size": "side", "sweep_values": 1 << 16}, "hs's size side=65536 cannot"),
        ({"sweep_size": "steps", "hs_steps": 5}, "hs_steps overrides"),
    ],
)
def test_a_sweep_that_cannot_be_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        planned(workloads="hs", **settings)


@pytest.mark.slow
@pytest.mark.long
def test_a_further_value_measures_only_itself(tmp_path):
    def run(values):
        settings = ["backend=emulated", "out=out", "repeats=1", "workloads=db_insert"]
        settings += ["modes=cap-fs,gpm", "sweep_size=rows", f"sweep_values={values}"]
        command = [sys.executable, "-m", "gpmbench", "sweep", "--config", *settings]
        env = os.environ | {"GPMBENCH_LOCKS": str(tmp_path), "PYTHONPATH": str(ROOT / "scripts")}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return dict(re.findall(r"^(\w+) +(\d+)$", done.stderr, re.MULTILINE))

    assert run("400,800")["build_kernels"] == "1"
    jobs = run("400,800,1600")
    assert (jobs["measure_point"], "build_kernels" in jobs) == ("2", False)
    lines = (tmp_path / "out/reports/sweep.tsv").read_text().splitlines()
    columns = "workload mode size value seconds seconds_low seconds_high status"
    assert lines[0].split("\t")[:8] == columns.split()
    rows = list(csv.DictReader(lines, delimiter="\t"))
    assert [row["items"] for row in rows] == [str(2 * int(row["value"])) for row in rows]
    cell = Cell.read(tmp_path / "out/raw/sweep/db_insert-rows-1600/gpm.json")
    assert float(rows[-1]["seconds"]) == pytest.approx(cell.timing.median)
