"""Checks a file of kernels, and prints it as a CUDA program for `libgpm check`."""

import argparse
import sys
from pathlib import Path

from gpmbench.core.errors import UserError
from gpmbench.studies.safe_subset.generator import generate
from gpmbench.studies.safe_subset.programs import read_programs

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m gpmbench.studies.safe_subset", description=__doc__)
    parser.add_argument("file", type=Path)
    try:
        print(generate(read_programs(parser.parse_args().file), with_main=True), end="")
    except UserError as error:
        sys.exit(str(error))
