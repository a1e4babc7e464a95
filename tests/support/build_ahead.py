"""Fills the tests' build cache. As a program, it compiles the two bindings that take longest."""

import os
import shutil

from gpmbench.core.builds import Builds
from libgpm.toolchain import Toolchain
from support.nvcc import strict_binding
from support.rig import BUILDS, ROOT


def use_ccache():
    if all(map(shutil.which, ("ccache", "flock", "g++"))):
        os.environ["PATH"] = f"{ROOT / 'tests/support/bin'}:{os.environ['PATH']}"
        os.environ["CCACHE_DIR"] = str(BUILDS / "ccache")
        # Tests differ in their directory and their locale, and neither changes the code.
        os.environ |= {"CCACHE_NOHASHDIR": "1", "CCACHE_SLOPPINESS": "locale"}


def build_emulator():
    Builds(Toolchain(None), BUILDS).binding()


if __name__ == "__main__":
    use_ccache()
    build_emulator()
    strict_binding()
