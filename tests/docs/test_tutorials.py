"""Follows each tutorial in one shell, as its reader does. The checker's is in tests/crash."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
END = "[end of the commands]"
PRELUDE = """
trap 'echo "[status $?]"' ERR
python() { "$PYTHON" "$@"; }
libgpm() { python -m libgpm "$@"; }
gpmbench() { python -m gpmbench "$@"; }
mktemp() { command mktemp -d -p "$POOLS"; }
"""


def read(page, directory):
    """Writes the files that the page names. Returns its commands, each with what they print."""
    steps = []
    for before, kind, text in re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", page):
        if name := re.search(r"as\s`([\w.]+)`:\s*$", before):
            (directory / name[1]).write_text(text)
        elif kind == "sh":
            steps.append([text, ""])
        elif kind == "text":
            steps[-1][1] += text
    return steps


@pytest.mark.parametrize(
    "page",
    [
        "libgpm/tutorial.md",
        pytest.param("libgpm/cuda-tutorial.md", marks=pytest.mark.slow),
        pytest.param("gpmbench/tutorial.md", marks=pytest.mark.slow),
    ],
)
def test_a_tutorial_prints_what_it_says(page, tmp_path, shm):
    steps = read((ROOT / "docs" / page).read_text(), tmp_path)
    script = PRELUDE + "".join(f"{commands}echo '{END}'\n" for commands, _ in steps)
    variables = {"PYTHON": sys.executable, "PYTHONPATH": ROOT / "scripts", "POOLS": shm}
    variables |= {"GPMBENCH_LOCKS": tmp_path, "COLUMNS": "200", "LC_ALL": "C.UTF-8"}
    printed = subprocess.check_output(
        ["bash", "-c", script],
        cwd=tmp_path,
        env=os.environ | variables,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert any(promised for _, promised in steps)
    for (commands, promised), output in zip(steps, printed.split(END)[:-1], strict=True):
        pattern = ".*".join(map(re.escape, promised.strip().split("...")))
        assert re.search(pattern, output, re.DOTALL), commands + output
        assert ("[status " in output) == ("Killed" in promised), commands + output


def test_the_emulators_command_finds_cudas_own_headers(tmp_path):
    page = (ROOT / "docs/libgpm/building.md").read_text()
    (command,) = (commands for commands, _ in read(page, tmp_path) if "g++ " in commands)
    (tmp_path / "program.cu").write_text('#include <cuda_runtime.h>\n#include "gpm/undo.cuh"\n')
    # The real g++ reads the headers, and is spared the emulator's sources.
    script = PRELUDE + 'g++() { for word; do [[ $word = -[DIs]* ]] && flags+=("$word"); done\n'
    script += f'command g++ "${{flags[@]}}" -x c++ -M program.cu; }}\n{command}'
    variables = {"PYTHON": sys.executable, "PYTHONPATH": ROOT / "scripts"}
    headers = subprocess.check_output(
        ["bash", "-c", script], cwd=tmp_path, env=os.environ | variables, text=True
    )
    assert "emulator/include/cuda_runtime.h" in headers
