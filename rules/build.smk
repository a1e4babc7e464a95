rule build_binding:
    """Compile the library for Python."""
    input:
        PLAN.target,
        ancient(PLAN.room),
        code=binding_sources(SETTINGS.backend == "emulated") + PLAN.code("build"),
    output:
        PLAN.binding,
    log:
        PLAN.log("build_binding"),
    priority: 3
    params:
        job=lambda _: as_json(target=PLAN.target, output=PLAN.binding),
        code=hashed,
    shell:
        "{PYTHON:q} -m gpmbench.jobs.build {params.job:q} {log:q}"


rule build_kernels:
    """Compile one file of kernels."""
    input:
        PLAN.target,
        ancient(PLAN.room),
        code=lambda w: cuda_sources(PLAN.kernel_source(w.source)) + PLAN.code("build"),
    output:
        PLAN.kernels("{source}"),
    log:
        PLAN.log("build_kernels/{source}"),
    priority: 1
    params:
        job=lambda w: as_json(
            target=PLAN.target, kernels=PLAN.kernel_source(w.source), output=PLAN.kernels(w.source)
        ),
        code=hashed,
    shell:
        "{PYTHON:q} -m gpmbench.jobs.build {params.job:q} {log:q}"
