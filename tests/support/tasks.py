"""What the tests of the task runtime's two studies share."""

from gpmbench.core.results import Gpu, Machine, Target
from gpmbench.studies.scheduling import runtime
from support.plans import plan_for
from support.rig import BUILDS


def built(rig, source=runtime.EXECUTOR):
    return runtime.build(source, rig.toolchain.architecture, BUILDS / "tasks")


def fast_gpu(kind, on_gpu, size):
    """Made-up seconds, under which both platforms get tasks."""
    return {"upload": 2, "download": 2, "flush": 1}.get(kind, 1 if on_gpu else 3) * 1e-4


def prepared_plan(rig, pool, out, **settings):
    """With the files that the workflow makes before a cell."""
    plan = plan_for(out=str(out), backend=rig.backend, scale="smoke", repeats=1, **settings)
    gpu, address = None, ""
    if architecture := rig.toolchain.architecture:
        from libgpm.kernels import pycuda_driver

        gpu = Gpu(name="a GPU", architecture=architecture, memory_bytes=1, driver="1")
        address = pycuda_driver().Device(0).pci_bus_id()
    Target(gpu=gpu, pci_address=address, compiler="").write(plan.target)
    plan.binding.symlink_to(rig.binding)
    (BUILDS / "tasks").mkdir(exist_ok=True)
    (plan.target.parent / "tasks").symlink_to(BUILDS / "tasks")
    facts = dict.fromkeys(("host", "cpu", "system", "compiler", "commit"), "test")
    facts |= {"pool": str(pool), "pool_kind": "tmpfs", "durability": "process", "versions": {}}
    Machine(**facts, cores=1, memory_bytes=1, backend=rig.backend, gpu=gpu).write(plan.machine)
    return plan


def measured(job, pool):
    """Its cell, measured in this process, since a fork of it could not use the GPU."""
    outcome = job.measure(pool)
    cell = job.cell(status="ok", timing=outcome.timing, **outcome.details)
    cell.write(job.output)
    return cell
