from gpmbench.studies.crashtest.job import Kill, PowerLoss, TryMutant
from gpmbench.studies.crashtest.schedule import QUICK


def power_loss_test(w):
    return PowerLoss.of(PLAN, w.subject, w.mode)


def kill_test(w):
    return Kill.of(PLAN, w.subject, w.mode)


def mutant_test(w):
    return TryMutant.of(PLAN, w.name)


# Recover one subject from the images that a power cut could leave.
use rule untimed as power_loss with:
    input:
        job(power_loss_test),
    output:
        PLAN.cell("crashtest", "power-loss/{subject}/{mode}"),
    log:
        PLAN.log("power-loss/{subject}/{mode}"),
    priority: lambda w: int(w.subject in QUICK)  # the longest, which must not start last
    group:
        "crash"
    params:
        **job_params(power_loss_test),


# Kill one workload's processes, and recover in new ones.
use rule untimed as kill with:
    input:
        job(kill_test),
    output:
        PLAN.cell("crashtest", "kill/{subject}/{mode}"),
    log:
        PLAN.log("kill/{subject}/{mode}"),
    group:
        "crash"
    # On a GPU a lock admits one at a time, so no second is started only to wait for it.
    threads: workflow.cores // 2 + 1 if SETTINGS.backend == "cuda" else 1
    params:
        **job_params(kill_test),


# Put a fault into a copy of the source, and see the power-loss test catch it.
use rule untimed as mutant with:
    input:
        job(mutant_test),
    output:
        PLAN.cell("crashtest", "mutants/{name}"),
    log:
        PLAN.log("mutants/{name}"),
    group:
        "crash"
    params:
        **job_params(mutant_test),
