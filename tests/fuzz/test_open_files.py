"""Fuzzes the code that opens files. GPM_FUZZ_SECONDS lengthens the run, and varies its seed."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from gpmbench.core.sources import cuda_sources
from libgpm.toolchain import SOURCES, Toolchain
from library import specimens

FILES = sorted([*Path(__file__).parent.glob("*.cpp"), *(SOURCES / "emulator").glob("*.cpp")])
SECONDS = os.environ.get("GPM_FUZZ_SECONDS")
LEVEL = "-O1" if SECONDS else "-O0"  # optimising takes longer than a short run
FLAGS = ["-std=c++17", LEVEL, "-gline-tables-only", "-DGPM_EMULATED", "-fno-strict-aliasing"]
SANITIZERS = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
GUIDES = Path(__file__).with_name("guides.txt")
COVERAGE = [f"-fsanitize-coverage-allowlist={GUIDES}", "-fno-sanitize-coverage=stack-depth"]
# A seed alone does not fix the inputs. They would also follow addresses, the order of files in a
# directory, and how often a waiting thread looped.
REPEATABLE = ["-seed=1", "-runs=5000", "-use_cmp=0", "-use_counters=0"]
# No limit on resident memory: libFuzzer would read the peak that it inherits from pytest.
LIMITS = ["-max_len=40960", "-timeout=60", "-rss_limit_mb=0", "-malloc_limit_mb=256"]


@pytest.fixture
def fuzzer(emulated, tmp_path):
    clang = shutil.which("clang++")
    probe = [clang, *SANITIZERS, "-x", "c++", "-", "-o", tmp_path / "probe"]
    source = b'extern "C" int LLVMFuzzerTestOneInput(const char*, unsigned long) { return 0; }'
    if clang is None or subprocess.run(probe, input=source, capture_output=True).returncode != 0:
        pytest.skip("clang's libFuzzer is missing (Debian: apt install clang libclang-rt-dev)")
    includes = [f"-I{directory}" for directory in Toolchain(None).include_directories()]
    return emulated.builds.build(
        f"fuzzer{LEVEL}",
        [*cuda_sources(*FILES), Path(__file__), GUIDES],
        lambda to: subprocess.run(
            [clang, *FLAGS, *SANITIZERS, *COVERAGE, *includes, *FILES, "-o", to], check=True
        ),
    )


def shortened(device):
    """Without the table's free entries, which the target puts back."""
    return device[: 2 * 4096] + device[4096 + 1024 * 320 :][: 8 * 4096]


def test_no_file_breaks_the_code_that_opens_it(fuzzer, shm, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    # A state's file of version 1 is a checkpoint group to this code, and ten times as large.
    later = (*specimens.COPIES_AND_DEVICES, *specimens.OF_THE_PAPER_S_API, specimens.HEAP)
    for name in (*specimens.NAMES, *later):
        file = specimens.stored(name)
        (corpus / name).write_bytes(shortened(file) if name == "device" else file)
    for name in (specimens.TABLE, specimens.QUEUE, "state.gpm"):
        (corpus / name).write_bytes(specimens.stored(name, version=2))
    length = [f"-max_total_time={int(SECONDS)}"] if SECONDS else REPEATABLE
    seeds = ",".join(str(seed.relative_to(tmp_path)) for seed in sorted(corpus.iterdir()))
    done = subprocess.run(
        [fuzzer, *length, *LIMITS, f"-seed_inputs={seeds}"],
        cwd=tmp_path,
        env={**os.environ, "GPM_FUZZ_POOL": str(shm)},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, f"{done.stderr[-6000:]}\n{fuzzer} repeats it; see {tmp_path}"
    first, *_, last = re.findall(r"^#\d+\s+\w+\s+cov: (\d+)", done.stderr, re.MULTILINE)
    assert int(last) > int(first), "the mutations reached nothing that the seeds do not"
    print(*done.stderr.splitlines()[-2:], sep="\n")
