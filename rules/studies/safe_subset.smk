from gpmbench.studies.safe_subset.job import MeasureSafeSubset


# Check, compile, verify and time the study's kernels or the user's, or time the libraries.
use rule timed as measure_safe_subset with:
    input:
        job(lambda w: MeasureSafeSubset.of(PLAN, w.name)),
    wildcard_constraints:
        directory="safe_subset",
