"""Runs one crash test by itself. `snakemake crashtest` prints this command for a violation."""

import argparse
import sys
from pathlib import Path

from gpmbench.core.errors import Unavailable, UserError
from gpmbench.core.layout import INSTALLED, WORKFLOW
from gpmbench.harness.modes import mode_names, recovering_modes
from gpmbench.harness.workload import workload_names
from gpmbench.studies.crashtest import methods
from gpmbench.studies.crashtest.subjects import KILLED, LIBRARY
from libgpm import GpmError

BUILDS = (Path() if INSTALLED else WORKFLOW) / "build" / "cache"


def sizes(text: str) -> dict[str, int]:
    return {key: int(value) for key, value in (pair.split("=") for pair in text.split(","))}


def main() -> int:
    parser = argparse.ArgumentParser("python -m gpmbench.crash", description=__doc__)
    methods_parser = parser.add_subparsers(dest="method", required=True)
    power_loss = methods_parser.add_parser("power-loss", help="simulated, in the emulator")
    power_loss.add_argument("subject", choices=[*LIBRARY, *workload_names()])
    power_loss.add_argument("mode", choices=mode_names())
    kill = methods_parser.add_parser("kill", help="real processes")
    kill.add_argument("subject", choices=[*KILLED, *workload_names()])
    kill.add_argument("mode", choices=recovering_modes())
    kill.add_argument("--sizes", type=sizes, required=True, help="such as side=128,steps=120")
    kill.add_argument("--architecture", help="such as sm_90; without it, the emulator")
    for method in (power_loss, kill):
        method.add_argument("--seed", type=int, default=1)
        method.add_argument("--count", type=int, default=1, help="of images or kills, at least")
        method.add_argument("--pool", type=Path, default=Path("/dev/shm"))
        method.add_argument("--builds", type=Path, default=BUILDS)
        method.add_argument("--json", type=Path, help="where to write the findings")
    given = parser.parse_args()
    if given.seed < 0 or given.count < 1:
        parser.error("the seed cannot be negative, and the count is at least 1")

    subject, rest = (given.subject, given.mode), (given.seed, given.count, given.builds, given.pool)
    try:
        if given.method == "kill":
            findings = methods.kill(*subject, given.sizes, given.architecture, *rest)
        else:
            findings = methods.power_loss(*subject, *rest, brief=True)
    except (UserError, Unavailable, GpmError, ValueError) as error:
        print(error, file=sys.stderr)
        return 2
    if given.json:
        findings.write(given.json)
    print(f"{findings.crashes} crashes, {findings.violations} violations")
    if findings.first:
        print(f"The first, with seed {findings.first.seed}: {findings.first.message}")
        print(*findings.first.stores, sep="\n")
    return 1 if findings.first else 0


if __name__ == "__main__":
    sys.exit(main())
