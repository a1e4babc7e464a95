# Snakemake misses an edit to imported code unless the file is both an input and, through its
# hash, a parameter. So each rule has `input.code` and `params.code`.

PYTHON = sys.executable


wildcard_constraints:
    workload="|".join(SETTINGS.sizes),
    mode="[a-z-]+",
    source="[a-z0-9_]+",


def hashed(wildcards, input):
    return fingerprint(map(Path, input.code))


def begin():
    """Called while the DAG is built, so that a run which had to wait finds the work done."""
    if workflow.executor_plugin is not None and not workflow.dryrun:
        with plain_errors():
            RUN.begin()
