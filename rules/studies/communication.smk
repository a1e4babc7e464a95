from gpmbench.studies.communication.job import BuildTransfers, MeasureCommunication


def transfers_build(_):
    return BuildTransfers.of(PLAN)


# Compile both ends of every method.
use rule untimed as build_transfers with:
    input:
        job(transfers_build),
    output:
        BuildTransfers.of(PLAN).output,
    log:
        PLAN.log("build_transfers"),
    priority: 1
    params:
        **job_params(transfers_build),


# Time and check every method towards one peer.
use rule timed as measure_communication with:
    input:
        job(lambda w: MeasureCommunication.of(PLAN, w.name)),
    wildcard_constraints:
        directory="communication",
