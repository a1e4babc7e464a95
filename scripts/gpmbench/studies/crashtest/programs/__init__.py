"""The subjects in this folder, which are crashed as `libgpm check` would crash them."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from gpmbench.core.builds import Builds
from gpmbench.core.sources import cuda_sources, python_sources
from libgpm.crash.build import EMULATOR, build
from libgpm.crash.program import Program

SOURCE = Path(__file__).with_name("main.cu")
NAMES = {
    "paper_log": 1000,
    "paper_shared_log": 1000,
    "paper_checkpoint": 500,
    "paper_memory": 20,
    "side_streams": 500,
    "mixed_group": 500,
    "incremental_group": 500,
    "disk_group": 20,
    "directory_pool": 20,
    "device_pool": 100,
    "unawaited_calls": 200,
    "chunk_digests": 200,
    "framework_streams": 500,
    "cpu_flushes": 200,
    "killed_writers": 100,
    "killed_on_device": 100,
}
"""With the most images to ask for: each costs a process, and some subjects have few."""
TIMEOUT = 10


def sources() -> list[Path]:
    return cuda_sources(SOURCE, *EMULATOR.rglob("*.?pp")) + python_sources("libgpm.crash.build")


def program(name: str, builds: Builds, directory: Path) -> Program:
    def make(output: Path) -> None:
        with TemporaryDirectory() as temporary:
            shutil.copy(build([SOURCE], [], Path(temporary)), output)

    return Program(
        builds.build("programs", sources(), make), [name], [name, "recover"], TIMEOUT, directory
    )
