# One job writes a target's reports and another shows them. The second fails if a cell did, and so
# cannot take the reports with it. The target itself names every result, so a deleted one is redone.


def cells(target):
    with plain_errors():
        return PLAN.cells(target)


def needed_by(target):
    begin()
    return PLAN.reports(target) + ([] if SETTINGS.replay else [PLAN.cudnn])


for target in ["figure9", "speed", "table5", "crashtest", *SETTINGS.sizes]:

    rule:
        name:
            target
        input:
            lambda _, target=target: needed_by(target) + cells(target),
            PLAN.machine,
            PLAN.shown(target),

    rule:
        name:
            f"show_{target}"
        input:
            lambda _, target=target: needed_by(target),
        output:
            PLAN.shown(target),
        log:
            PLAN.log(target),
        threads: workflow.cores  # or two tables would be printed into each other
        params:
            job=lambda _, target=target: as_json(
                target=target,
                machine=PLAN.machine,
                reports=PLAN.reports(target),
                output=PLAN.shown(target),
            ),
        shell:
            "{PYTHON:q} -m gpmbench.jobs.show {params.job:q} {log:q}"

    rule:
        name:
            f"report_{target}"
        input:
            PLAN.machine,
            cells=lambda _, target=target: cells(target),
            code=PLAN.code("report"),
        output:
            PLAN.reports(target),
        log:
            PLAN.log(f"report_{target}"),
        params:
            job=lambda _, target=target: as_json(
                target=target,
                machine=PLAN.machine,
                cells=cells(target),
                directory=PLAN.out / "reports",
            ),
            code=hashed,
        shell:
            "{PYTHON:q} -m gpmbench.jobs.report {params.job:q} {log:q}"
