"""The workflow around the reports. Recorded cells stand in for measuring."""

import html
import json
import re
import shutil
import subprocess
import sys

import pytest

from gpmbench.studies.paper.study import STUDY
from pipeline.project import AWKWARD, ROOT, Result
from report.made_up import Whole

pytestmark = pytest.mark.slow

MARKUP = "<script>alert(1)</script> {{ 1 + 1 }} *a* `b`_"


@pytest.fixture
def snakemake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPMBENCH_LOCKS", str(tmp_path))
    monkeypatch.setenv("CXX", "none")

    def run(*words):
        command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", *words]
        ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return Result(ended.returncode, ended.stdout)

    return run


@pytest.mark.long
def test_a_failed_cell_is_a_gap_in_a_whole_set_of_reports(snakemake, tmp_path):
    run = Whole(tmp_path / AWKWARD)
    run.change("hs/gpm-ndp", status="failed", reason=MARKUP)
    settings = f"replay={run.directory}", "workloads=kvs,hs,bfs"
    result = snakemake("paper", "--config", *settings).refused("not verified")

    reports = tmp_path / "results" / f"replay-{AWKWARD}" / "reports"
    expected = {
        f"{name}.{kind}" for name in STUDY.groups["paper"] for kind in ("tsv", "png", "pdf")
    }
    assert {file.name for file in reports.iterdir()} == expected | {
        *("report.html", "samples.tsv", "differences.tsv")
    }
    titles = re.findall(r"^(Figure \w+|Table \d|The paper's claims)(?::|$)", result.screen, re.M)
    assert [title.lower().replace(" ", "") for title in titles[:-1]] == STUDY.groups["paper"][:-1]
    assert titles[-1] == "The paper's claims"

    page = (reports / "report.html").read_text()
    headings = [html.unescape(heading) for heading in re.findall("<h2>(.*?)[:<]", page)]
    appendices = ["The samples", "Differences from the paper's artifact"]
    assert headings == [titles[-1], *titles[:-1], *appendices, "The machine and the versions"]
    assert "Two 4-byte copies for each vertex" in page
    assert page.count('src="data:image/png') == len(STUDY.groups["paper"]) == page.count("src=")
    assert "<script" not in page
    assert MARKUP in html.unescape(page)
    assert str(tmp_path) not in page

    snakemake("report_table4", "--report", "own.html", "--config", *settings).succeeded()
    document = (tmp_path / "own.html").read_text()
    front = json.loads(re.search(r"var workflow_desc = (.*);$", document, re.M)[1])
    assert re.findall("<h2>(.*?)[:<]", front)[0] == "Table 4"


def test_the_artifacts_names_print_every_time_and_leave_a_file(snakemake, tmp_path):
    run = Whole(tmp_path / "run")
    for _ in range(2):
        screen = snakemake("out_figure1", "--config", f"replay={run.directory}").succeeded().screen
        assert "RocksDB" in screen
        lines = (tmp_path / "reports/out_figure1.txt").read_text().splitlines()
        assert len({line.count("\t") for line in lines}) == 1
        assert {line.split("\t")[0] for line in lines[1:]} == {
            "kvs",
            "table_put",
            "bfs",
            "srad",
            "ps",
        }


def test_compare_measures_nothing(snakemake, tmp_path):
    run = Whole(tmp_path / AWKWARD)
    runs = f"compare={run.directory},{ROOT / 'results/reference/h200'}"
    result = snakemake("compare", "--config", runs, "out=out", "workloads=bfs").succeeded()
    assert result.plan == {"report_compare": 1, "show_compare": 1, "compare": 1}
    assert "h200" in (tmp_path / "out/reports/compare.tsv").read_text()


def test_a_users_workload_cannot_have_a_rules_name(snakemake, tmp_path):
    for file in (ROOT / "examples/workload").glob("logistic.*"):
        shutil.copy(file, tmp_path / f"probe{file.suffix}")
    snakemake("--dry-run", "--config", "workload_dirs=.").refused("the name probe is taken")
