from gpmbench.studies.lobpcg.job import MeasureLobpcg, MeasureScipy, PrepareMatrix


def matrix_preparation(_):
    return PrepareMatrix.of(PLAN)


# Read or generate the matrix, apart, so that a bad one deletes no earlier result.
use rule untimed as prepare_lobpcg_matrix with:
    input:
        job(matrix_preparation),
    output:
        directory(PLAN.data("lobpcg-{key}")),
    log:
        PLAN.log("prepare_lobpcg_matrix/{key}"),
    priority: 3
    params:
        **job_params(matrix_preparation),


# Solve to convergence, sweep the budget, or run a peer on both matrices.
use rule timed as measure_lobpcg with:
    input:
        job(lambda w: (MeasureScipy if w.name == "scipy" else MeasureLobpcg).of(PLAN, w.name)),
    wildcard_constraints:
        directory="lobpcg",
