import pytest

from gpmbench.core.timing import summarise
from gpmbench.report import printing
from gpmbench.report.summary import summarise as summary_of
from gpmbench.studies.crashtest.findings import Findings, Trial, Violation
from gpmbench.studies.crashtest.reports import crashtest
from gpmbench.studies.paper.reports import table5
from support.tables import rows_of


def test_table5_divides_the_recovery_by_each_whole_and_marks_a_gap(run, capsys):
    times = dict.fromkeys(table5.WAITS, 1.0) | {"step": 0.008, "run": 0.1, "timed": 0.04}
    run.add("kvs", "gpm", 0.002, phases={name: summarise([time]) for name, time in times.items()})
    run.add("hs", "gpm", reason="It broke.")
    kvs, hs = run.write(table5)
    shares = ("percent", "percent_of_step", "percent_of_timed", "paper_percent")
    assert [float(kvs[column]) for column in shares] == [2, 25, 5, 18.96]
    assert (hs["status"], hs["percent"], hs["paper_percent"]) == ("failed", "", "1.65")
    summary = summary_of(table5.__name__, run.machine, run.table)
    printing.show([summary])
    assert not summary.passed
    screen = capsys.readouterr().out
    assert "HS failed: It broke." in screen
    assert "18.96" not in screen  # its run has not the paper's length


def crash_table(run, *, violations=0, caught=True, torn=9):
    first = Violation(seed=7, message="it tore", arguments=["power-loss", "hs", "gpm"])
    common = {"subject": "hs", "backend": "emulated", "crashes": 100}
    results = {
        "power-loss/gpm": Findings(
            **common,
            mode="gpm",
            method="power-loss",
            violations=violations,
            first=first if violations else None,
        ),
        "power-loss/cap-mm": Findings(
            **common, mode="cap-mm", method="power-loss", violations=torn
        ),
        "kill/gpm": Findings(**common, mode="gpm", method="kill"),
        "mutants/m": Trial(
            mutant="m", fault="a", subject="hs", mode="gpm", caught=caught, crashes=1, evidence=""
        ),
    }
    paths = [run.directory / f"{name}.json" for name in results]
    for path, result in zip(paths, results.values(), strict=True):
        result.write(path)
    crashtest.write(run.machine, paths, run.reports)
    table = run.reports / "crashtest.tsv"
    rows = rows_of(table)
    printing.show([summary := summary_of(crashtest.__name__, run.machine, table)])
    return rows, summary.passed


def test_the_methods_stay_apart_and_the_control_s_tears_are_not_violations(run):
    rows, passed = crash_table(run)
    columns = ("method", "mode", "violations", "torn", "mutants", "mutants_caught")
    assert [[row[column] for column in columns] for row in rows] == [
        ["power-loss", "gpm", "0", "0", "1", "1"],
        ["power-loss", "cap-mm", "0", "9", "0", "0"],
        ["kill", "gpm", "0", "0", "0", "0"],
    ]
    assert passed


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"violations": 2}, ["With seed 7, it tore.", "-m gpmbench.crash power-loss hs gpm"]),
        ({"caught": False}, ["The mutant m was missed"]),
        ({"torn": 0}, ["the test is blind"]),
    ],
)
def test_a_violation_a_missed_mutant_or_a_whole_control_fails(run, capsys, fault, words):
    assert not crash_table(run, **fault)[1]
    printed = capsys.readouterr().out
    assert all(phrase in printed for phrase in words)
