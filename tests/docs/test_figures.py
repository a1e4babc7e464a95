"""The pages say what the record shows. figures/__init__.py tells how to bring them up to date."""

import math

import pytest

from docs.figures import fields, library, record
from docs.figures.fields import names, number, percent, row, span, table
from docs.figures.pages import reviews
from docs.figures.phrases import Finding, review


def test_every_page_agrees_with_the_record():
    wrong = [f"{name}: {it}" for name, page in reviews() for it in page.outdated + page.problems]
    advice = "This rewrites the figures: PYTHONPATH=tests .venv/bin/python -m docs.figures"
    assert not wrong, "\n".join([*wrong, advice])


def reviewed(page, *phrases, not_measured=()):
    return review(page, lambda: phrases, not_measured)


def test_a_figure_that_differs_is_named_and_rewritten_across_line_breaks():
    phrase = f"A save takes {number(1234.5)} ms on {names(['BFS', 'PS'])}, or {percent(0.043)} more"
    first = reviewed("So. A save\ntakes 7.5 ms on\nHS, or 1 to 2% more.\n", phrase)
    assert first.text == "So. A save\ntakes 1,234 ms on\nBFS and PS, or 4.3% more.\n"
    assert first.outdated[0].startswith("A save takes 7.5 ms on HS")
    assert first.problems == []
    wrapped = first.text.replace("BFS and", "BFS\nand")
    assert reviewed(wrapped, phrase) == (wrapped, [], [])


def test_tables_are_rewritten_whole_or_by_the_row():
    page = "| A | B |\n|---|---|\n| old | 1 s |\n\n| `get` | Any words | 2 s |\n"
    whole = table("| A | B |", [("x", f"{number(3)} s"), ("y", "")])
    rewritten = reviewed(page, whole, row("`get`", "...", f"{number(0.5)} s"))
    assert rewritten.text == page.replace("old | 1 s |", "x | 3.0 s |\n| y | |").replace(
        "2 s", "0.50 s"
    )
    assert (len(rewritten.outdated), rewritten.problems) == (2, [])


def test_an_overturned_finding_is_named_and_left_as_it_is():
    page = "DMA beats\nstores."
    assert reviewed(page, Finding("DMA beats stores", True)) == (page, [], [])
    overturned = reviewed(page, Finding("DMA beats stores", False))
    assert overturned == (page, [], ["the record overturns: DMA beats stores"])


@pytest.mark.parametrize(("page", "times"), [("DMA loses.", 0), ("DMA wins. DMA wins.", 2)])
def test_a_phrase_stands_once(page, times):
    assert reviewed(page, "DMA wins").problems == [f"found {times} times, not once: DMA wins"]


@pytest.mark.parametrize(
    "quantity",
    [
        "52.0 GB/s",
        "1,743 M/s",
        "379 M SETs/s",
        "69 us",
        "4 minutes",
        "4.3%",
        "9 times",
        "85x",
        "2 J",
    ],
)
def test_a_number_with_a_unit_is_held_or_accounted_for(quantity):
    page = "At 4 KiB, 28 x 28:\n" + quantity.replace(" ", "\n") + "."
    (problem,) = reviewed(page, quantity).problems  # the literal words of a phrase hold nothing
    assert problem.startswith(f"{quantity}, on line 2,")
    assert reviewed(page, not_measured=[quantity]).problems == []


def test_a_figure_that_the_record_lacks_is_a_problem_that_names_its_declaration():
    def declare():
        yield f"It takes {number(record.speed('no_such_metric'))} s"

    lacking = review("It takes 1 s", declare, ())
    assert lacking.text == "It takes 1 s"
    assert "no_such_metric" in lacking.problems[0]
    assert "test_figures.py:" in lacking.problems[0]


def test_no_figure_comes_from_a_row_that_was_not_verified():
    with pytest.raises(LookupError, match="lacks verified rows"):
        record.rows("figure1a", mode=["gpm", "matrixkv"])
    with pytest.raises(ValueError, match="no such value"):
        span([1, math.nan, 2])


def test_no_ratio_spans_two_cards(monkeypatch):
    assert all(library.of_link("save"))
    apart = record.metric("save").copy()
    apart["share_of_link"] = math.nan  # as the report leaves it where two cards measured
    monkeypatch.setattr(library, "metric", lambda name: apart)
    assert library.of_link("save") == ("", "")
    monkeypatch.setattr(record, "document", lambda path: {"gpu_id": path})
    with pytest.raises(ValueError, match="several machines"):
        record.need_one_card("speed/restart*")


def test_a_field_whose_end_could_not_be_found_again_is_refused():
    (problem,) = reviewed("On x.", f"On {fields.text('v1.2')}.").problems
    assert "needs more words" in problem


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (number(9.96), "10"),
        (number(0.0625, 3), "0.0625"),
        (number(-0.21), "-0.21"),
        (number(0), "0"),
        (span([1.71, 1.3]), "1.3 to 1.7"),
        (span([2.11, 2.14]), "2.1"),
        (fields.size(2**18), "256 KiB"),
        (fields.duration(62), "62 s"),
        (fields.duration(247), "4.1 minutes"),
        (fields.goal("5%", False), "5%: missed"),
    ],
)
def test_fields_read_plainly(field, expected):
    assert fields.shown(field) == expected
