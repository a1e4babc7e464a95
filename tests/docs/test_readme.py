"""The README's commands fit the examples that they name."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_line_that_the_reader_deletes_is_the_flush_of_the_commit():
    ((deleted, example),) = re.findall(r"sed '/(.*)/d' (\S+)", (ROOT / "README.md").read_text())
    (line,) = (it for it in (ROOT / example).read_text().splitlines() if deleted in it)
    assert line.strip().startswith("gpm_persist(&bank->committed")
