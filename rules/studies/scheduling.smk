from gpmbench.studies.scheduling.job import JOBS as SCHEDULING_JOBS


# Factorise a matrix, simulate more GPUs from its costs, or schedule the user's graph.
use rule timed as measure_scheduling with:
    input:
        job(lambda w: SCHEDULING_JOBS[w.name](PLAN)),
    wildcard_constraints:
        directory="scheduling",
        name="|".join(SCHEDULING_JOBS),
