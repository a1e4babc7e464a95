from io import BytesIO

import pytest
from matplotlib.text import Text

from gpmbench.core.results import Machine
from gpmbench.report import captions, raw, speedups
from gpmbench.report.paper import FIGURE9, Comparison
from gpmbench.studies.paper.reports import figure9


def draw(run, comparison=FIGURE9):
    machine = Machine.read(run.machine)
    table = speedups.tabulate(comparison, raw.read_cells(run.cells, machine))
    return speedups.chart(comparison, machine, table).finish()


def words(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def test_bars_start_at_one_and_carry_the_papers_marks(run):
    run.add("srad", "cap-fs", 6)
    run.add("srad", "cap-mm", 12)
    run.add("srad", "gpm", 0.5)
    run.add("bfs", "cap-fs", 6)
    run.add("bfs", "cap-mm", status="timeout")
    run.add("bfs", "gpm", 2)
    figure = draw(run)
    (axes,) = figure.axes

    bars = sorted((bar for mode in axes.containers[:2] for bar in mode), key=lambda b: b.get_x())
    marks = sorted(tuple(line.get_xydata()[0]) for line in axes.lines if line.get_marker() == "D")
    del marks[0]  # it stands in the gap
    assert axes.get_yscale() == "log"
    assert [(b.get_y(), b.get_y() + b.get_height()) for b in bars] == [(1, 3), (1, 0.5), (1, 12)]
    assert [y for _, y in marks] == [85, 1.6, 6]
    assert [x for x, _ in marks] == pytest.approx([bar.get_center()[0] for bar in bars])
    for expected in ("timeout", "Native", "H100", "back end cuda", "standard", "not a power cut"):
        assert expected in words(figure)
    assert captions.EMULATED not in words(figure)


def test_the_emulator_and_a_missing_baseline_are_named(make_run):
    run = make_run(gpu=None)
    run.add("bfs", "gpm", 1)
    text = words(draw(run))
    assert captions.EMULATED in text
    assert "No speedup for BFS: the baseline, cap-fs, was not run." in text


def test_another_comparison_brings_its_own_modes(run):
    for mode, seconds in {"cpu": 8, "fast": 1, "slow": 4}.items():
        run.add("sort", mode, seconds)
    (axes,) = draw(run, Comparison("other", "Other", "cpu", ("slow", "fast"))).axes
    assert [text.get_text() for text in axes.texts] == ["2.0", "8.0"]
    assert "over cpu" in axes.get_ylabel()


def test_files_are_reproducible_even_if_every_cell_failed(run):
    run.add("bfs", "cap-fs", label=r"$\nonsense$")
    run.add("bfs", "gpm", label=r"$\nonsense$")
    run.write(figure9)
    files = {path.name: path.read_bytes() for path in run.reports.iterdir()}
    run.write(figure9)

    assert files == {path.name: path.read_bytes() for path in run.reports.iterdir()}
    assert sorted(files) == ["figure9.pdf", "figure9.png", "figure9.tsv"]
    assert files["figure9.png"].startswith(b"\x89PNG")
    assert b"/FontFile2" in files["figure9.pdf"]
    assert b"/CreationDate" not in files["figure9.pdf"]


def test_the_layouts_rounding_at_the_edge_of_the_page_changes_no_byte(run):
    run.add("bfs", "gpm", 1)
    figure = draw(run)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    files = []
    for bottom in (1e-17, -1e-17):
        figure.subfigs[-1].bbox_relative.y0 = bottom
        figure.savefig(file := BytesIO(), format="pdf", metadata={"CreationDate": None})
        files.append(file.getvalue())
    assert files[0] == files[1]
