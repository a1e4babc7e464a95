"""The threads that save in the background, under ThreadSanitizer."""

import subprocess
from functools import cache
from pathlib import Path

import pytest

from gpmbench.studies.crashtest import programs
from libgpm.toolchain import SOURCES, Toolchain

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sanitized")
    compiler = [Toolchain(None).compiler(), "-std=c++17", "-DGPM_EMULATED", "-c"]
    compiler += [f"-I{it}" for it in (SOURCES, SOURCES / "include", programs.SOURCE.parents[1])]
    # The emulator switches stacks, which ThreadSanitizer would not follow. It sees its lock.
    for source in (SOURCES / "emulator").glob("*.cpp"):
        subprocess.run([*compiler, source], cwd=directory, check=True)
    emulator, flags = list(directory.glob("*.o")), ["-g1", "-w", "-fsanitize=thread"]

    @cache
    def build(name):
        source = Path(__file__).with_name(f"{name}.cu")
        subprocess.run([*compiler, *flags, "-x", "c++", source], cwd=directory, check=True)
        link = [compiler[0], *flags, *emulator, f"{name}.o", "-o", name]
        subprocess.run(link, cwd=directory, check=True)
        return directory / name

    def run(name, *arguments):
        # g++ 12's runtime cannot start where addresses are as random as newer kernels make them.
        command = ["setarch", "--addr-no-randomize", build(name), *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    return run


@pytest.mark.parametrize("name", ["background_saves", "python_saves"])
def test_background_saves_have_no_data_race(sanitized, shm, name):
    done = sanitized(name, shm)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def test_a_save_that_does_not_wait_for_the_last_has_one(sanitized, shm):
    assert "ThreadSanitizer: data race" in sanitized("python_saves", shm, "too early").stderr
