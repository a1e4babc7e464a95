"""Compiles the binding, or one file of kernels."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from gpmbench.atomic import replacing
from gpmbench.jobs.entry import execute
from gpmbench.results import Target
from libgpm._toolchain import SOURCES, Toolchain


def build(target: Path, output: Path, kernels: Path | None = None) -> None:
    """`kernels` is relative to cuda/."""
    with replacing(output) as draft, TemporaryDirectory() as temporary:
        # nvcc hands paths to a shell, which runs a $(...) in them, and g++ trips over a quote.
        sources, built = SOURCES, Path(temporary, output.name)
        if re.search(r"[^\w/.+-]", str(SOURCES), re.ASCII):
            sources = shutil.copytree(SOURCES, Path(temporary, "cuda"))
        toolchain = Toolchain(Target.read(target).architecture, sources)
        if kernels is None:
            toolchain.build_binding(built)
        else:
            toolchain.build_kernels(sources / kernels, built)
        shutil.move(built, draft)


if __name__ == "__main__":
    execute(build)
