# GPMBench. `snakemake figure9` is the main job, and config.yaml explains the settings.

import atexit
import gc
import os
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.0")

# What has been imported lives until the end. Searching it for garbage would take a fifth of a start.
gc.freeze()
atexit.register(gc.freeze)

HOME = Path(workflow.basedir)
SCRIPTS = str(HOME / "scripts")  # only a checkout has it
sys.path.insert(0, SCRIPTS)

from gpmbench.harness.job import TIME_LIMIT_VARIABLE
from gpmbench.harness.plan import Plan
from gpmbench.pipeline.lifecycle import explain_failure, plain_errors
from gpmbench.pipeline.provisioning.ownership import hand_back
from gpmbench.pipeline.settings import load_settings
from gpmbench.pipeline.typed import as_typed

atexit.register(hand_back, Path(SCRIPTS))


configfile: HOME / "config.yaml"


with plain_errors():
    GIVEN = workflow.config_settings
    SETTINGS = load_settings(as_typed(config, GIVEN.configfiles, GIVEN.config_args))
PLAN = Plan(SETTINGS)

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [SCRIPTS, os.environ.get("PYTHONPATH")]))
os.environ["PYTHONSAFEPATH"] = "1"  # no file in the working directory shadows a module
os.environ[TIME_LIMIT_VARIABLE] = str(SETTINGS.time_limit)


include: "rules/common.smk"
include: "rules/doctor.smk"
include: "rules/pmem.smk"


if not SETTINGS.replay:

    include: "rules/machine.smk"
    include: "rules/build.smk"
    include: "rules/run.smk"

    for study in sorted(HOME.glob("rules/studies/*.smk")):

        include: study


include: "rules/report.smk"


# A target names every result, so a deleted one is redone.
for target in TARGETS.names:

    rule:
        name:
            target
        default_target: target == "figure9"
        input:
            plainly(lambda _, target=target: needed_by(target) + TARGETS.results_of(target)),
            TARGETS.shown(target),


onstart:
    start()


onerror:
    explain_failure(FAILED.logs)
