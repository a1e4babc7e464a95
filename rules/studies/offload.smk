from gpmbench.studies.offload.job import SWEEPS as OFFLOAD_APPS, MeasureOffload


# Run one application at each size under each policy.
use rule timed as measure_offload with:
    input:
        job(lambda w: MeasureOffload.of(PLAN, w.name)),
    wildcard_constraints:
        directory="offload",
        name="|".join(OFFLOAD_APPS),
