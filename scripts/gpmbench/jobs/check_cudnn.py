"""Looks for cuDNN, in NVIDIA's Python package and then in the system. It is never required."""

import ctypes
import ctypes.util
import sys
from collections.abc import Iterator
from pathlib import Path

from gpmbench.jobs.entry import execute
from gpmbench.results import Cudnn


def candidates() -> Iterator[tuple[str, str]]:
    for directory in sys.path:
        for library in sorted(Path(directory).glob("nvidia/cudnn/lib/libcudnn.so.*")):
            yield "Python package", str(library)
    if name := ctypes.util.find_library("cudnn"):
        yield "system", name


def find_cudnn() -> Cudnn:
    for origin, path in candidates():
        try:
            library = ctypes.CDLL(path)
        except OSError:
            continue
        parts = [ctypes.c_int() for _ in range(3)]
        for index, part in enumerate(parts):  # libraryPropertyType: major, minor, patch
            library.cudnnGetProperty(index, ctypes.byref(part))
        return Cudnn(found=True, version=".".join(str(part.value) for part in parts), origin=origin)
    return Cudnn(found=False)


def check_cudnn(output: Path) -> None:
    find_cudnn().write(output)


if __name__ == "__main__":
    execute(check_cudnn)
