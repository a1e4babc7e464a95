# The priorities put everything that can refuse a run before anything that takes long.


rule find_target:
    """Find the card and the compiler."""
    input:
        code=PLAN.code("find_target"),
    output:
        PLAN.target,
    log:
        PLAN.log("find_target"),
    params:
        job=lambda _: as_json(backend=SETTINGS.backend, output=PLAN.target),
        environment=lambda _: PLAN.environment(),
        code=hashed,
    shell:
        "{PYTHON:q} -m gpmbench.jobs.find_target {params.job:q} {log:q}"


rule check_room:
    """Check the room in the pool, on the GPU and on the host."""
    input:
        PLAN.target,
    output:
        PLAN.room,
    log:
        PLAN.log("check_room"),
    priority: 3
    params:
        job=lambda _: PLAN.room_job(workflow.dag_settings.targets or ["figure9"]),
    shell:
        "{PYTHON:q} -m gpmbench.jobs.check_room {params.job:q} {log:q}"


rule probe:
    """Describe the machine, and prove that the pool can be pinned."""
    input:
        PLAN.target,
        PLAN.binding,
        code=PLAN.code("probe"),
    output:
        PLAN.machine,
    log:
        PLAN.log("probe"),
    priority: 3
    params:
        job=lambda _: as_json(
            target=PLAN.target, binding=PLAN.binding, pool=SETTINGS.pool, output=PLAN.machine
        ),
        code=hashed,
    shell:
        "{PYTHON:q} -m gpmbench.jobs.probe {params.job:q} {log:q}"


rule check_cudnn:
    """Look for cuDNN."""
    input:
        PLAN.target,
        code=PLAN.code("check_cudnn"),
    output:
        PLAN.cudnn,
    log:
        PLAN.log("check_cudnn"),
    priority: 1
    params:
        job=lambda _: as_json(output=PLAN.cudnn),
        code=hashed,
    shell:
        "{PYTHON:q} -m gpmbench.jobs.check_cudnn {params.job:q} {log:q}"
