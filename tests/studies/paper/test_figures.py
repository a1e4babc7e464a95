import pytest
from matplotlib.text import Text

from gpmbench.core.errors import UserError
from gpmbench.report import captions, printing
from gpmbench.studies.paper.reports import figure10
from gpmbench.studies.paper.study import STUDY
from report.made_up import around, targets


def numbers(row, *columns):
    return pytest.approx([float(row[column]) for column in columns], rel=1e-3)


def words(chart):
    return " ".join(text.get_text() for text in chart.finish().findobj(Text))


def test_figure1a_compares_rates_and_keeps_a_row_for_what_did_not_run(whole):
    whole.change("kvs/pmdk", status="unavailable", reason="Run apt install libpmemobj-dev.")
    rows = whole.build("figure1a", "mode")
    assert numbers(rows["rocksdb"], "throughput", "speedup", "paper_speedup") == [25, 4, 3.1]
    assert numbers(rows["cpu"], "speedup") == [20]
    for mode, published in {"pmdk": "2.7", "matrixkv": "5.8"}.items():
        row = rows[mode]
        assert (row["status"], row["speedup"], row["paper_speedup"]) == (
            "unavailable",
            "",
            published,
        )
    assert whole.summary.passed
    assert "apt install" in whole.summary.gaps[0].reason
    assert ("Uses", "RocksDB 7.8.3 for RocksDB") in whole.summary.facts


def test_figure1a_marks_the_table_as_not_in_the_paper(whole):
    row = whole.build("figure1a", "mode")["table"]
    assert numbers(row, "throughput") == [1500]
    assert (row["workload"], row["paper_throughput"]) == ("table_put", "")
    assert "not in the paper" in row["label"]


def test_a_cpu_version_with_another_answer_fails_unless_it_has_no_vote(whole):
    whole.change("bfs/cpu", digest="other")
    whole.change("ps/cpu", digest="")
    rows = whole.build("figure1b", "workload", "mode")
    assert (rows["bfs gpm"]["status"], rows["bfs gpm"]["speedup"]) == ("failed", "")
    assert numbers(rows["ps gpm"], "speedup", "paper_speedup") == [20, 19.2]


def test_figure3_is_over_one_cpu_thread(whole):
    rows = whole.build("figure3", "mode", "threads")
    assert numbers(rows["cap-mm 4"], "speedup", "paper_speedup") == [2, 1.34]
    assert numbers(rows["gpm 2048"], "speedup", "paper_speedup", "gb_per_second") == [6, 3.97, 2]


@pytest.mark.parametrize("recorded_twice", [False, True])
def test_one_configuration_is_one_measurement(whole, recorded_twice):
    if recorded_twice:
        whole.change("kvs/gpm-eadr", like="kvs/gpm", mode="gpm-eadr")
    rows = whole.build("figure10", "workload", "mode")
    eadr = rows["kvs gpm-eadr"]
    assert len(rows) == 11 * 5
    assert [eadr[c] for c in ("status", "same_as", "seconds", "speedup", "paper_speedup")] == [
        *("unavailable", "gpm", "", "", "110")
    ]
    assert numbers(rows["kvs gpm"], "speedup", "paper_speedup") == [12, 8.2]
    assert (whole.summary.gaps, whole.summary.notes) == ([], [figure10.SAME])
    chart = whole.charts["figure10"]
    assert list(chart.colours) == ["gpm-ndp", "gpm = gpm-eadr", "cap-eadr"]
    axes = chart.figure.axes[0]
    bar = axes.containers[1][0]
    marks = {
        line.get_marker(): line.get_ydata()[0]
        for line in axes.lines
        if line.get_marker() in "D^" and 0 < line.get_xdata()[0] - bar.get_x() < bar.get_width()
    }
    assert (bar.get_y() + bar.get_height(), marks) == (12, {"D": 8.2, "^": 110})


def test_with_ddio_off_gpm_eadr_is_its_own_measurement(whole):
    whole.change("kvs/gpm-eadr", like="kvs/gpm", mode="gpm-eadr", timing=around(0.5))
    whole.change("kvs/gpm", ddio="off")
    row = whole.build("figure10", "mode", workloads="kvs")["gpm-eadr"]
    assert (row["speedup"], row["same_as"]) == ("24", "")


@pytest.mark.parametrize(
    ("target", "settings", "modes"),
    [
        ("figure10", {}, "cap-eadr cap-fs gpm gpm-ndp"),
        ("figure10", {"ddio": "switch"}, "cap-eadr cap-fs gpm gpm-eadr gpm-ndp"),
        ("figure10", {"modes": "gpm-eadr"}, "gpm-eadr"),
        ("blk", {}, "cap-fs cap-mm cap-tuned gpm"),
        ("blk", {"modes": "gpm-eadr,cpu"}, "cpu gpm-eadr"),
    ],
)
def test_which_modes_are_measured(whole, target, settings, modes):
    assert " ".join(sorted({cell.stem for cell in targets(**settings).cells(target)})) == modes


def test_paper_leaves_out_what_the_settings_leave_no_cell_for(whole):
    run = targets(workloads="blk")
    assert set(STUDY.groups["paper"]) - set(run.parts("paper")) == {
        "figure1a",
        "figure1b",
        "figure11a",
    }
    with pytest.raises(UserError, match="figure1 has nothing to run"):
        run.parts("figure1")


@pytest.mark.parametrize(("setting", "headline"), [(1024, "1024"), (100, "256")])
def test_figure11a_sets_the_paper_beside_one_count_and_shows_the_others(whole, setting, headline):
    rows = whole.build("figure11a", "workload", "partitions", log_partitions=setting)
    assert [rows[f"kvs {n}"]["speedup"] for n in (256, 1024, 16384)] == ["60", "4.5", "1.6"]
    marked = {name: row["paper_speedup"] for name, row in rows.items() if row["paper_speedup"]}
    assert marked == {f"kvs {headline}": "3.3", f"db_update {headline}": "6.1"}


def test_figure11b_has_a_geometric_mean_for_each_count(whole):
    rows = whole.build("figure11b", "log", "partitions", "threads")
    assert numbers(rows["conventional 1024 32"], "seconds", "speedup") == [4e-6, 2]
    assert numbers(rows["mean 1024 "], "speedup", "paper_speedup") == [2 ** (11 / 5), 3.6]
    assert rows["mean 256 "]["paper_speedup"] == ""
    fewer = whole.build("figure11b", "log", "partitions", "threads", log_partitions=256)[
        "mean 256 "
    ]
    assert numbers(fewer, "speedup", "paper_speedup") == [2 ** (11 / 5 + 0.5), 3.6]


def test_samples_has_each_sample_of_each_cell(whole):
    whole.change("hs/gpm", status="failed")
    rows = whole.build("samples", "workload", "mode", "sample")
    assert [rows[f"kvs cap-fs {n}"]["seconds"] for n in "123"] == ["11.76", "12", "12.24"]
    assert (rows["kvs gpm recovery 2"]["seconds"], rows["hs gpm "]["status"]) == ("0.15", "failed")


def test_figure12_and_table4_come_from_counted_bytes(whole):
    whole.change("kvs/gpm", bytes_persisted=2 * 10**9)
    row = whole.build("figure12", "workload")["kvs"]
    assert numbers(row, "gb_per_second", "share_of_link", "paper_gb_per_second") == [2, 0.04, 1.5]
    row = whole.build("table4", "workload", "mode")["kvs cap-fs"]
    assert numbers(row, "amplification", "paper_amplification") == [20, 39.38]


def test_no_ratio_is_taken_with_a_cell_from_another_machine(whole):
    whole.change_all(host="vm", gpu_id="GPU-1")
    for name in ("speed/table_put", *(f"ps/{mode}" for mode in [*whole.SECONDS, "cpu"])):
        whole.change(name, gpu_id="GPU-2", bytes_persisted=99 * 10**9)
    rows = whole.build("figure12", "workload")
    assert (rows["ps"]["share_of_link"], rows["kvs"]["share_of_link"]) == ("", "0.8")
    assert any("different machines" in note for note in whole.summary.notes)
    rows = whole.build("figure1a", "mode")
    assert (rows["table"]["speedup"], rows["cpu"]["speedup"]) == ("", "20")
    whole.change("speed/link", gpu_id="GPU-2")
    reasons = [row["reason"] for row in whole.build("claims", "claim").values()]
    assert any("and link were measured on different machines" in reason for reason in reasons)


@pytest.mark.parametrize("name", STUDY.groups["paper"])
def test_a_run_in_which_everything_failed_is_drawn_and_printed_as_gaps(whole, capsys, name):
    whole.change_all(status="failed", reason="It [/broke].", backend="emulated", gpu=None)
    rows = whole.build(name, "status", workloads="kvs,bfs")
    assert "failed" in rows
    assert not whole.summary.passed
    printing.show([whole.summary])
    assert "[/broke]." in capsys.readouterr().out
    drawn = words(whole.charts[name])
    for expected in (captions.EMULATED, "back end emulated", "durability process"):
        assert expected in drawn
    assert ("not testable here" if name == "claims" else "failed") in drawn


@pytest.mark.parametrize(
    ("name", "cell", "fields"),
    [
        ("figure1a", "kvs/rocksdb", {"items": None}),
        ("figure3", "sweeps/persist", {"points": []}),
        ("figure11b", "sweeps/append", {"points": []}),
        ("figure12", "speed/link", {"bytes_persisted": 0}),
        ("table4", "hs/gpm", {"bytes_persisted": None}),
        ("table5", "table5/hs", {"phases": {}}),
        ("claims", "table5/kvs", {"phases": {"step": around(0)}}),
    ],
)
def test_a_cell_that_lacks_its_numbers_is_refused(whole, name, cell, fields):
    whole.change(cell, **fields)
    with pytest.raises(UserError, match="is marked ok, but has no"):
        whole.build(name)


def test_a_recording_of_figure9_alone_gives_the_reports_that_it_can(whole):
    for cell in whole.directory.glob("raw/*/*.json"):
        if cell.stem not in ("cap-fs", "cap-mm", "cap-tuned", "gpm"):
            cell.unlink()
    parts = targets(replay=whole.directory).parts("paper")
    assert set(STUDY.groups["paper"]) - set(parts) == {"figure3", "figure11b", "table5"}
    for name in parts:
        whole.build(name)
        assert whole.summary.passed
    assert whole.build("figure10", "workload", "mode")["hs gpm-ndp"]["status"] == "unavailable"


def test_a_cell_in_anothers_place_is_refused(whole):
    whole.change("kvs/gpm", like="bfs/gpm")
    with pytest.raises(UserError, match="holds bfs in mode gpm"):
        whole.build("figure1a")
