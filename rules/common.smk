# The base rules, from which every rule that runs a job derives. Such a rule has a function from its
# wildcards to its job, and gives it to `job` and, unless it derives from `timed`, to `job_params`.
# The job's model then gives its inputs, its command line, and what makes it run again.
# No input may be `ancient`: when its job reruns, Snakemake no longer checks those that follow it.

from functools import cache
from math import ceil

from gpmbench.harness.plan import short_hash
from gpmbench.pipeline import cluster
from gpmbench.pipeline.console import Console, FailedJobs
from gpmbench.pipeline.lifecycle import Run
from gpmbench.pipeline.planned import Jobs
from gpmbench.pipeline.targets import Targets
from snakemake.logging import logger

PYTHON = sys.executable
RUN, JOBS, FAILED = Run(PLAN), Jobs(PLAN), FailedJobs()
TARGETS = Targets(PLAN, lambda: workflow.dag_settings.targets)
WORKLOADS = "|".join(SETTINGS.sizes)
NO_FILE = "(?!)"
MACHINE_TARGETS = ("doctor", "pmem_plan", "pmem_apply", "pmem_teardown")
JOB_COMMAND = "{params.environment} {PYTHON:q} -m gpmbench.pipeline.jobs {params.job:q} {log:q}"
# Lost with Snakemake's records, without which it would go by file times and miss a changed setting.
RECORDS_KEPT = f".snakemake/results/{short_hash(PLAN.out)}"

for handler in logger.handlers:
    if handler.name == "DefaultStreamHandler" and not workflow.output_settings.verbose:
        handler.addFilter(Console(lambda: [*TARGETS.names, *MACHINE_TARGETS]))
logger.addHandler(FAILED)


@cache
def find_site():
    """Snakemake chooses its executor after it has read the workflow. A dry run has none, and is
    taken for a cluster's if it has the options that a cluster's profile gives."""
    given = workflow.resource_settings
    submits = given.nodes is not None and given.default_resources is not None
    if is_executing():
        submits = workflow.non_local_exec
    if not SETTINGS.replay and (submits or workflow.remote_exec):
        PLAN.site = "node" if workflow.remote_exec else "login"
        cluster.check_settings(config, GIVEN.config_args, SETTINGS.out)


def is_executing():
    return workflow.executor_plugin is not None and not workflow.dryrun


def plainly(function):
    """An input or parameter function whose `UserError` ends the run with its message alone."""

    def evaluate(wildcards):
        with plain_errors():
            find_site()
            return function(wildcards)

    return evaluate


def job(make):
    """A rule's input: what the job needs that `make` returns for the rule's wildcards."""
    return plainly(lambda wildcards: JOBS.add(make(wildcards)).inputs)


def job_params(make):
    """Its parameters. They take the wildcards alone, or Snakemake would not record them."""
    return {
        "environment": lambda wildcards: JOBS.add(make(wildcards)).environment,
        "job": lambda wildcards: JOBS.add(make(wildcards)).job.command_line(),
        "version": lambda wildcards: JOBS.add(make(wildcards)).version,
    }


def on_slurm(minutes):
    """A job takes its whole node. The user's --default-resources may give the time and the GPU."""
    given = set(workflow.resource_settings.default_resources or ())
    resources = {"cpus_per_task": -1, "mem_mb": 0}  # these leave their options out
    if "runtime" not in given:
        resources["runtime"] = minutes
    if SETTINGS.backend == "cuda" and not {"gres", "gpu"} & given:
        resources["gres"] = "gpu:1"
    return resources


# sbatch reads these, so they hold even when --default-resources replaces the profile's.
os.environ["SBATCH_EXCLUSIVE"] = "exclusive"
os.environ.setdefault("SBATCH_MEM_PER_NODE", "0")


def start():
    """Before the first job. Reports alone need no card, compiler or pool."""
    if PLAN.site == "local":
        # With a limit on jobs per second, each job that ends leaves a timer that has all waiting
        # jobs planned again every second. That takes a core from the jobs, timed ones included.
        workflow.scheduler.job_rate_limiter = None
    outputs = [Path(job.output[0]) for job in workflow.dag.needrun_jobs() if job.output]
    if outputs and not workflow.touch:  # without any, root must not create `out`
        with plain_errors():
            RUN.begin()
            JOBS.start(outputs)
            work = [JOBS[file].job for file in outputs if file.parent != TARGETS.directory]
            if work and PLAN.site == "local":
                RUN.check_room(work)


# Under Slurm, the jobs of a group share an allocation. `build` has those that can refuse a run. A
# failed group loses all its outputs, so what finished cells depend on comes later, in `prepare`.
rule untimed:
    output:
        PLAN.out / "{none}",
    log:
        PLAN.log("{none}"),
    wildcard_constraints:
        none=NO_FILE,
    group:
        "build"
    resources:
        **on_slurm(minutes=10),
    shell:
        JOB_COMMAND


# It takes every core, and its job takes a lock that keeps other runs' jobs away too.
# A derived rule says which cells are its own, by constraints on both wildcards.
use rule untimed as timed with:
    output:
        PLAN.cell("{directory}", "{name}"),
    log:
        PLAN.log("measure/{directory}/{name}"),
    wildcard_constraints:
        directory=NO_FILE,
    group:
        "timed"
    threads: workflow.cores
    resources:
        **on_slurm(minutes=ceil(SETTINGS.time_limit / 60)),
    params:
        **job_params(lambda w: JOBS[PLAN.cell(w.directory, w.name)].job),
