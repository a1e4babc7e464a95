"""Compiles CUDA files against LibGPM: with nvcc for a GPU, or with g++ for the emulator."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from libgpm.errors import USE_EMULATOR, Code, GpmError

_PACKAGE = Path(__file__).resolve().parent
SOURCES = _PACKAGE / "cuda" if (_PACKAGE / "cuda").is_dir() else _PACKAGE.parents[1] / "cuda"
"""The directory of C++ sources: inside the installed package, or at the top of a checkout."""
_SUFFIXES = (".cu", ".cuh", ".h", ".hpp", ".cpp", ".inc")


def include_directory() -> Path:
    """Where the headers are, for nvcc's -I."""
    return SOURCES / "include"


def _copy_sources(directory: Path, copy: Path) -> None:
    for file in directory.rglob("*"):
        if file.suffix in _SUFFIXES and file.is_file():
            (to := copy / file.relative_to(directory)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, to)


def _source(path: str | Path) -> Path:
    if not Path(path).is_file():
        raise GpmError(Code.NOT_FOUND, f"There is no file {path} to compile.")
    return Path(path).absolute()


@dataclass(frozen=True)
class Toolchain:
    architecture: str | None
    """Such as `sm_90`; None for the emulator."""
    sources: Path = SOURCES
    flags: tuple[str, ...] = ()
    """More options for the compiler."""

    def include_directories(self) -> list[Path]:
        return [self.sources / "include", self.sources, self.sources / "workloads"]

    def compiler(self) -> str:
        if self.architecture is None:
            name = os.environ.get("CXX", "g++")
            found = shutil.which(name)
            advice = "Install g++ (Debian: apt install g++), or name another in CXX."
        else:
            name = "nvcc"
            toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
            found = shutil.which(name) or shutil.which(toolkit / "bin" / name)
            advice = f"Install the CUDA toolkit, or point CUDA_HOME at it, or use {USE_EMULATOR}."
        if found is None:
            raise GpmError(Code.TOOLCHAIN, f"The compiler {name} was not found.\n{advice}")
        return found

    def version(self) -> str:
        lines = self._run(["--version"]).stdout.splitlines()
        return lines[0] if self.architecture is None else f"nvcc: {lines[-2]}"

    def targets(self) -> str:
        """What the code is built for. For `native`, nvcc asks the GPUs that are visible now."""
        if self.architecture != "native":
            return self.architecture or "emulated"
        steps = self._run(["--dryrun", "-arch=native", "-c", "-x", "cu", os.devnull]).stderr
        return ",".join(sorted(set(re.findall(r"\bsm_\d+\w*", steps))))

    def build_binding(self, output: Path, *, in_parts: bool = False) -> None:
        """The library as Python calls it, for `Device(output)`.

        `in_parts` has nvcc compile all its parts at once. That is twice the work, so it pays only
        with many idle cores.
        """
        files = [self.sources / "binding" / "binding.cu"]
        if self.architecture is None:
            files += sorted((self.sources / "emulator").glob("*.cpp"))
            self._compile(["-fopenmp"], files, output)
        else:
            # Symbolic, or it would call the emulator's functions in a process that has both.
            flags = ["-shared", "-Xcompiler=-fPIC,-fopenmp", "-lgomp", "-Xlinker=-Bsymbolic"]
            if in_parts:
                shared = files[0].read_text().partition("#ifdef GPM_EMULATED")[0]
                files = [self.sources / part for part in re.findall(r'#include "(.+)"', shared)]
            self._compile(flags, files, output)

    def build_kernels(self, source: str | Path, output: str | Path) -> None:
        """The functions that `source` exports, for `kernels.Module`."""
        self._compile(["-cubin"] if self.architecture else [], [_source(source)], Path(output))

    def build_library(self, source: str | Path, output: str | Path) -> None:
        """A shared library with the host functions of `source`, for `host.HostLibrary`."""
        flags = ["-shared", "-Xcompiler=-fPIC"] if self.architecture else []
        self._compile(flags, [_source(source)], Path(output))

    def _compile(self, flags: list[str], files: list[Path], output: Path) -> None:
        if self.architecture is None:
            # Kernels reinterpret memory as vectors, which nvcc allows.
            target = ["-DGPM_EMULATED", "-shared", "-fPIC", "-fno-strict-aliasing"]
            target += ["-fno-semantic-interposition", "-fno-math-errno", "-g1", "-x", "c++"]
        else:
            target = [f"-arch={self.architecture}", "-lineinfo"]
        includes = [f"-I{directory}" for directory in self.include_directories()]
        options = ["-std=c++17", "-O2", *target, *flags, *self.flags, *includes]
        arguments = [*options, *map(str, files)]
        # nvcc hands paths to a shell, which runs a $(...) in them, and g++ trips over a quote.
        with TemporaryDirectory() as temporary:
            others = {file.parent for file in files if not file.is_relative_to(self.sources)}
            for number, directory in enumerate([self.sources, *others]):
                if re.search(r"[^\w/.+-]", str(directory), re.ASCII):
                    _copy_sources(directory, copy := Path(temporary, str(number)))
                    arguments = [word.replace(str(directory), str(copy)) for word in arguments]
            options, inputs = arguments[: len(options)], arguments[len(options) :]
            if self.architecture is None:  # one at a time, which is all that ccache can keep
                inputs = self._objects(options, inputs, temporary, at_once=1)
                options += ["-x", "none"]
            elif len(inputs) > 1:
                inputs = self._objects([*options, "-x", "cu"], inputs, temporary, len(inputs))
            self._run([*options, *inputs, "-o", f"{temporary}/built"])
            shutil.move(f"{temporary}/built", output)

    def _objects(self, options: list[str], files: list[str], home: str, at_once: int) -> list[str]:
        def compile_one(number: int) -> str:
            self._run([*options, "-c", files[number], "-o", built := f"{home}/{number}.o"])
            return built

        with ThreadPoolExecutor(at_once) as threads:
            return list(threads.map(compile_one, range(len(files))))

    def _run(self, arguments: list[str]) -> subprocess.CompletedProcess[str]:
        command = [self.compiler(), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            raise GpmError(Code.TOOLCHAIN, f"{command[0]} failed:\n{done.stderr.strip()}")
        return done
