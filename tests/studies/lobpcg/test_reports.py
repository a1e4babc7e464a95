import io

import pandas as pd
import pytest
from rich.console import Console

from gpmbench.core.errors import UserError
from gpmbench.core.results import Machine
from gpmbench.core.timing import summarise
from gpmbench.studies.lobpcg.job import PrepareMatrix
from gpmbench.studies.lobpcg.reports import lobpcg, lobpcg_eigenvalues
from gpmbench.studies.lobpcg.results import LobpcgCell, Run
from support.plans import plan_for
from support.rig import ROOT

MACHINE = ROOT / "results/reference/h200/machine.json"


def run(part, variant, seconds, **fields):
    sizes = {"matrix": "a.mtx", "rows": 9, "matrix_bytes": 400, "iterations": 5, "residual": 1e-9}
    return Run(part=part, variant=variant, timing=summarise([seconds]), **sizes | fields)


def cell(directory, name, *runs):
    outcome = {"status": "ok", "timing": summarise([1])} if runs else {"status": "failed"}
    names = {"workload": "lobpcg", "label": "lobpcg", "kind": "library", "mode": name, "commit": ""}
    origin = {"backend": "cuda", "durability": "process", "scale": "standard"}
    LobpcgCell(**names, **origin, **outcome, runs=runs).write(directory / f"{name}.json")
    return directory / f"{name}.json"


def test_ratios_and_targets_beside_a_failed_cell(tmp_path):
    tiled = run("sweep", "tiled", 2, budget_bytes=100, matrix_gpu_bytes=90, link_share=0.79)
    cells = [
        cell(tmp_path, "solve", run("solve", "resident", 2, checkpoints=3, checkpoint_share=0.01)),
        cell(tmp_path, "sweep", tiled),
        cell(tmp_path, "cupy"),
        cell(tmp_path, "scipy", run("solve", "scipy", 6), run("sweep", "scipy", 10)),
    ]
    lobpcg.write(MACHINE, cells, tmp_path)
    table = pd.read_csv(tmp_path / "lobpcg.tsv", sep="\t")
    assert table["speedup_over_scipy"].dropna().tolist() == [3, 5, 1, 1]
    summary = lobpcg.summary(Machine.read(MACHINE), tmp_path / "lobpcg.tsv")
    assert not summary.passed
    Console(file=(text := io.StringIO()), width=200).print(summary.tables[-1])
    assert [line.split()[-1] for line in text.getvalue().splitlines()[3:]] == ["no", "yes", "yes"]


def test_eigenvalues_keep_their_sign_and_their_digits(tmp_path):
    values = [-1.2345678901234, 0.5]
    solved = cell(tmp_path, "solve", run("solve", "tiled", 1, eigenvalues=values, residuals=[0, 0]))
    lobpcg_eigenvalues.write(MACHINE, [solved], tmp_path)
    table = pd.read_csv(tmp_path / "lobpcg_eigenvalues.tsv", sep="\t")
    assert dict(zip(table["index"], table["eigenvalue"], strict=True)) == {1: values[0], 2: 0.5}


def test_a_budget_is_refused_before_anything_is_measured(tmp_path):
    plan = plan_for(out=str(tmp_path), lobpcg_budget="0.1KiB")
    with pytest.raises(UserError, match=r"(?s)102 bytes.*Raise lobpcg_budget to 184"):
        PrepareMatrix.of(plan).prepare()
