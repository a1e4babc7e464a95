import re

import numpy as np
import pytest

from gpmbench.core.errors import UserError
from gpmbench.studies.safe_subset.interpreter import interpret
from gpmbench.studies.safe_subset.job import KERNELS, SIZES
from gpmbench.studies.safe_subset.language import RULES
from gpmbench.studies.safe_subset.programs import check, read_programs
from support.rig import ROOT

HEAD = "def k(x: In[4], g: Gather[4], out: Out[4]):\n"
HELPER = "def f(a: float) -> float:\n    return "
DOUBLING = "".join(f"def f{i}() -> int:\n    return f{i + 1}() + f{i + 1}()\n" for i in range(60))


def kernel(*lines):
    return HEAD + "".join(f"    {line}\n" for line in lines)


REJECTED = [
    ("no-pointers", 2, kernel("alias = g", "out = alias[0]")),
    ("no-pointers", 2, kernel("out = g[1:2]")),
    ("no-pointers", 2, kernel("out = math.sqrt(x)")),
    ("no-pointers", 1, "def f(g: Gather[4]) -> float:\n    return g[0]"),
    ("no-allocation", 2, kernel("t = [x, x]")),
    ("no-allocation", 2, kernel("t = bytearray(4)")),
    ("no-recursion", 2, HELPER + "f(a)"),
    ("no-recursion", 4, HELPER + "h(a)\ndef h(a: float) -> float:\n    return f(a)"),
    ("constant-loops", 2, kernel("while x > 0:", "    pass")),
    ("constant-loops", 2, kernel("for i in range(index(0)):", "    pass")),
    ("constant-loops", 4, kernel("n = 2", "n += 1", "for i in range(n):", "    pass")),
    ("constant-loops", 2, kernel("for i in range(0, 4, 0):", "    pass")),
    ("constant-loops", 3, kernel("for i in range(4):", "    i -= 1")),
    ("constant-loops", 3, kernel("for i in range(4):", "    for i in range(2):", "        pass")),
    ("static-shapes", 1, "def k(n: int = 3, out: Out[n] = 0):\n    out = 0"),
    ("static-shapes", 1, "def k(out: Out[n]):\n    out = 0"),
    ("static-shapes", 1, "def k(x, out: Out[4]):\n    out = 0"),
    ("static-shapes", 1, "def k(x: In[3], out: Out[4]):\n    out = x"),
    ("static-shapes", 2, "@repeat(2)\ndef k(x: Gather[3], out: Out[4]):\n    out = 0"),
    ("static-shapes", 2, kernel("out = index(1)")),
    ("own-element", 2, kernel("out[0] = x")),
    ("own-element", 2, kernel("g[0] += x")),
    ("own-element", 1, kernel("if x > 0:", "    out = x")),
    ("own-element", 1, kernel("for i in range(0):", "    out = x")),
    ("own-element", 1, "def k(a: Out[4], b: Out[4]):\n    a = 0"),
    ("read-or-write", 3, kernel("out = x", "out += 1")),
    ("read-or-write", 2, kernel("out = out[0]")),
    ("read-or-write", 2, kernel("x = 0.0")),
    ("clamped-gather", 2, kernel("out = x[0]")),
    ("clamped-gather", 2, kernel("out = g[x]")),
    ("clamped-gather", 2, kernel("out = g[0, 1]")),
    ("types", 3, kernel("total = 0", "total += x")),
    ("types", 2, kernel("out = 7 // index(0)")),
    ("types", 2, kernel("out = 2147483648")),
    ("types", 1, "A = 1 / 0"),
    ("subset", 1, "import os"),
    ("subset", 2, kernel("out = x ** 2")),
    ("subset", 2, kernel("out = open(x)")),
    ("subset", 4, kernel("if x > 0:", "    t = 1", "out = t")),
    ("subset", 3, "t = 1\n" + kernel("t += 1", "out = t")),
    ("subset", 3, kernel("out = x") + kernel("out = x")),
    ("limits", 3, kernel("for i in range(2000000000):", "    out = x")),
    ("limits", r"\d+", DOUBLING + "def f60() -> int:\n    return 1"),
    ("limits", 201, "".join(f"A{i} = 1\n" for i in range(201))),
    ("limits", 1, "def k(out: Out[65536, 65536]):\n    out = 0"),
]


@pytest.mark.parametrize(
    ("rule", "line", "source"), REJECTED, ids=[rule for rule, _, _ in REJECTED]
)
def test_a_violation_gives_its_rule_its_line_and_the_way_out(tmp_path, rule, line, source):
    (file := tmp_path / "mine.py").write_text(source)
    message = rf"mine.py, line {line}: \[{rule}\] .*\n{re.escape(RULES[rule])}"
    with pytest.raises(UserError, match=message):
        read_programs(file)


def test_every_rule_has_an_example_and_is_on_the_page():
    page = (ROOT / "docs/gpmbench/safe_subset.md").read_text()
    assert {rule for rule, _, _ in REJECTED} == set(RULES)
    assert all(f"| `{rule}` |" in page for rule in RULES)
    assert len(check(page.split("```python\n")[1].split("```")[0])) == 3


@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "A = {}",
        "@{}\ndef k(): pass",
        "def k(out: Out[{}]): pass",
        "def k(a: int = {}): pass",
        "def k() -> {}: pass",
    ],
)
def test_the_file_is_never_run(tmp_path, form):
    (file := tmp_path / "mine.py").write_text(form.format(f"open('{tmp_path}/ran', 'w')"))
    with pytest.raises(UserError, match="line 1"):
        read_programs(file)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no kernel"),
        (b"def k(:", "line 1: it is not Python"),
        (kernel("out = x").encode("utf-16"), "save it as UTF-8"),
        (kernel("out = x" + " + x" * 5000).encode(), "nests too deeply"),
        (b"#" * 300_000, "over 256 KiB"),
    ],
    ids=range(5),
)
def test_other_bad_files(tmp_path, content, message):
    (file := tmp_path / "mine.py").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_programs(file)


def test_a_file_from_windows(tmp_path):
    (file := tmp_path / "mine.py").write_text(kernel("", "out = x"), "utf-8-sig", newline="\r\n")
    assert [(one.name, one.source_lines) for one in read_programs(file)] == [("k", 2)]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("g[index(0) * 3 - 2]", [1, 2, 4, 4]),
        ("(index(0) - 2) // 2 * 10 + (index(0) - 2) % 3", [-9, -8, 0, 1]),
        ("(2147483647 + index(0)) >> 30", [1, -2, -2, -2]),
        ("int((2 - x) / 0) >> 30", [1, 0, -2, -2]),
        ("1 if 1 < x <= 3 else 0.5", [0.5, 1, 1, 0.5]),
        ("16777216 + x - 16777216", [0, 2, 4, 4]),
        ("fma(4097, 4097, -16785408)", [1] * 4),
        ("fma(4097, 4097, 1e-30) - 16785408", [2] * 4),  # rounding twice would give 0
    ],
)
def test_what_an_expression_means(expression, expected):
    (program,), values = check(kernel(f"out = {expression}")), np.float32([1, 2, 3, 4])
    assert interpret(program.passes[0], [values] * 2, 0, np.arange(4)).tolist() == expected


def test_the_stated_bounds_of_the_study_s_kernels():
    programs = {one.name: one for one in read_programs(KERNELS, SIZES["standard"])}
    bounds = [program.loop_bound for program in programs.values()]
    assert bounds == [1, 4096, 3 + 9, 1, 25, 2560, 5 * 31]
    assert programs["sgemm"].static_bytes == 3 * 4 * 4096**2
    assert programs["reduction"].static_bytes == 4 * (2**25 + 2**20 + 2**15)
