"""The recorded run, and the one that commit 7b404b9 stored."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest
import yaml

from docs.figures.record import RECORD, document, runs
from gpmbench.core.layout import STUDIES
from gpmbench.harness.study import studies
from gpmbench.studies.crashtest import schedule
from report.made_up import targets
from support.plans import plan_for


def rebuilt(run, out, name):
    plan = targets(replay=run, out=out)
    plan.report_job(name).run()
    return plan.files(name)[0]


@pytest.fixture(scope="module")
def version1(tmp_path_factory):
    run = tmp_path_factory.mktemp("version1")
    with tarfile.open(Path(__file__).with_name("run_7b404b9.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (file := run / member.name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(archive.extractfile(member).read())
    return run


@pytest.mark.slow
@pytest.mark.parametrize("table", sorted(RECORD.glob("reports/*.tsv")), ids=lambda t: t.stem)
def test_each_stored_table_is_what_the_cells_give(table, tmp_path, no_plot):
    assert rebuilt(RECORD, tmp_path, table.stem).read_text() == table.read_text()


@pytest.mark.parametrize(
    ("name", "keys", "value"),
    [
        ("figure9", ["workload", "mode"], "speedup"),
        ("figure10", ["workload", "mode"], "speedup"),
        ("figure12", ["workload"], "gb_per_second"),
        ("table4", ["workload", "mode"], "amplification"),
        ("table5", ["workload"], "recovery_seconds"),
        ("speed", ["metric"], "value"),
        ("crashtest", ["subject", "mode", "method"], "crashes"),
    ],
)
def test_the_first_release_s_run_replays(version1, tmp_path, no_plot, name, keys, value):
    then, now = (
        pd.read_csv(table, sep="\t").set_index(keys)[value].dropna()
        for table in (version1 / f"reports/{name}.tsv", rebuilt(version1, tmp_path, name))
    )
    then = then.drop(["link"] * (name == "speed"))  # now raised to the fastest rate under it
    assert len(then)
    assert now[then.index].to_dict() == pytest.approx(then.to_dict())


def test_the_medium_dram_has_the_recorded_run_s_fits():
    fits = pd.read_csv(RECORD / "reports/movement_fits.tsv", sep="\t").groupby("path")
    rates, delays = fits.modelled_gb_per_second.last(), fits.modelled_latency_seconds.first() * 1e6
    expected = {
        "sequential_gbps": rates["store_queued"],
        "unaligned_gbps": rates["scatter_16MiB"],
        "random_gbps": rates["scatter_256MiB"],
        "file_gbps": rates["fsync"],
        "mapped_gbps": rates["flush"],
        "kernel_step_us": delays["store_queued"],
        "dma_step_us": delays["d2h_pool"],
        "file_step_us": delays["fsync"],
        "mapped_step_us": delays["flush"],
    }
    medium = yaml.safe_load((STUDIES / "projection/media/dram.yaml").read_text())
    assert {key: medium[key]["value"] for key in expected} == pytest.approx(expected, rel=0.005)


def test_the_measurements_come_from_one_commit_and_name_their_cards():
    # Kills measure nothing, and mutants name no commit.
    files = set(RECORD.glob("raw/**/*.json")) - set(RECORD.glob("raw/crashtest/[km]*/**/*.json"))
    cells = [document(str(file)) for file in files]
    (commit,) = {cell["commit"] for cell in cells}
    timed = [it for it in runs().itertuples() if not it.run.startswith("The kills")]
    assert {it.commit for it in timed} == {commit}
    cards = {cell["gpu_id"] for cell in cells if cell.get("backend") == "cuda" and cell["timing"]}
    assert cards <= {file.stem for file in RECORD.glob("machines/*.json")}


def test_the_paper_s_cells_have_nine_samples_from_one_card():
    settings = plan_for(backend="cuda").settings
    names = {name for it in studies()["paper"].reports.values() for name in it.cells(settings)}
    cells = [document(f"raw/{a}/{b}.json") for a, b in names]
    timed = [part for cell in cells for part in (cell, *cell.get("points", []))]
    assert min(len(part["timing"]["samples"]) for part in timed) >= 9
    assert len({cell["gpu_id"] for cell in cells}) == 1


def test_a_thousand_kills_on_a_named_gpu_cover_every_subject_and_mode():
    tests = [name for name in schedule.tests(plan_for().settings) if name.startswith("kill/")]
    cells = [document(f"raw/crashtest/{name}.json") for name in tests]
    assert sum(cell["crashes"] for cell in cells) >= 1000
    for cell in cells:
        assert (cell["backend"], cell["violations"]) == ("cuda", 0)
        assert cell["interrupted"] > 0
        assert (RECORD / f"machines/{cell['gpu_id']}.json").exists()
