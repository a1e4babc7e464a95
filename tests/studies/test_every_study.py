"""What holds for each study that is discovered, so a new one is tested without being listed."""

import os
import re
import shutil
import subprocess
import sys
from itertools import combinations

import pytest

from gpmbench.core.layout import STUDIES
from gpmbench.harness.study import studies
from gpmbench.pipeline.targets import Targets
from support.plans import CONFIG, plan_for
from support.rig import ROOT
from support.tables import rows_of

# The smoke scale, and less of what it does not reduce.
SMALL = ("scale=smoke", "repeats=1", "workloads=db_update,ps")
LESS = {"crashtest": ["workloads=hs", "modes=cap-mm"]}  # other modes compile each of their mutants


@pytest.mark.parametrize("name", studies())
def test_it_has_its_rules_its_keys_and_a_module_for_each_report(name):
    study = studies()[name]
    assert (ROOT / f"rules/studies/{name}.smk").is_file()
    assert not study.settings or study.settings.model_fields.keys() <= CONFIG.keys()
    assert all((STUDIES / name / f"reports/{report}.py").is_file() for report in study.reports)


def test_no_two_share_a_target_or_a_key():
    def names(name, study):
        keys = study.settings.model_fields if study.settings else {}
        return {name, *study.reports, *study.groups, *(f"{key}=" for key in keys)}

    for first, second in combinations(studies().items(), 2):
        assert not names(*first) & names(*second)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Shared, so that the library and the workloads are built once."""
    return tmp_path_factory.mktemp("studies")


@pytest.mark.slow
@pytest.mark.parametrize("name", studies())
def test_it_runs_through_snakemake_and_then_has_nothing_to_do(name, home):
    settings = ["backend=emulated", "out=out", *SMALL, *LESS.get(name, [])]
    environment = os.environ | {"GPMBENCH_LOCKS": str(home), "PYTHONPATH": str(ROOT / "scripts")}

    def run():
        command = [sys.executable, "-m", "gpmbench", name, "--config", *settings]
        done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr

    planned = re.findall(r"^report_(\w+) +1$", run(), re.MULTILINE)
    reports = set(planned) & set(Targets(plan_for()).groups[name])
    statuses = set()
    for report in reports:
        statuses |= {row["status"] for row in rows_of(home / f"out/reports/{report}.tsv")}
    assert "ok" in statuses
    assert "Nothing to be done" in run()
    # Or `paper` would take this study into its HTML report, and measure what that lacks.
    shutil.rmtree(home / "out/raw" / name, ignore_errors=True)
