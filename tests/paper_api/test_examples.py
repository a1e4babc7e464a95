import os
import re
import subprocess

import pytest

from paper_api.programs import EXAMPLES, program

pytestmark = pytest.mark.slow

OUTPUTS = {
    "transaction": (
        r"undid 0 writes\ntransaction 1 is committed, and every balance is right\n",
        r"undid [1-9]\d* writes\ntransaction 2 is committed, and every balance is right\n",
    ),
    "checkpoint": (
        r"starting from step 0\nreached step 100, and every cell is right\n",
        r"starting from step 50\nreached step 100, and every cell is right\n",
    ),
    "resume": (
        r"0 of 64 tiles are done already\nevery result is right\n",
        r"(?!0|64)\d+ of 64 tiles are done already\nevery result is right\n",
    ),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_runs_crashes_and_recovers(rig, shm, name):
    built = program(rig.backend, name, EXAMPLES[name])

    def run(*arguments):
        environment = {**os.environ, "GPM_POOL": str(shm)}
        return subprocess.run([built, *arguments], env=environment, capture_output=True, text=True)

    first, crashed, recovered = run(), run("crash"), run()
    assert crashed.returncode != 0
    for done, output in zip((first, recovered), OUTPUTS[name], strict=True):
        assert (done.returncode, done.stderr) == (0, "")
        assert re.fullmatch(output, done.stdout)
