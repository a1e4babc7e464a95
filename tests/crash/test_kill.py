"""In a process of their own, since a process that has used CUDA cannot fork one that does."""

import os
import subprocess
import sys

import pytest

from gpmbench.studies.crashtest.findings import Findings
from libgpm import Pool
from libgpm.toolchain import SOURCES
from support.made_up import made_up, used_device  # noqa: F401
from support.rig import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("subject", "mode", "sizes", "interrupted"),
    [
        ("kvs", "gpm", "sets=256,batch=700,batches=3", 3),
        ("hs", "gpm", "side=64,steps=9,interval=3", 3),
        ("hs", "cap-tuned", "side=64,steps=9,interval=3", 0),
        ("async_checkpoint", "cap-tuned", "cells=4096,steps=5", 0),
        ("disk_copy", "cap-tuned", "cells=4096,steps=5", 0),
        ("incremental_checkpoint", "gpm", "cells=4096,steps=9", 3),
        ("table", "gpm", "cells=512,steps=24", 3),
        ("message_queue", "gpm", "cells=40,steps=6", 2),
    ],
)
def test_a_killed_process_is_recovered(rig, shm, tmp_path, subject, mode, sizes, interrupted):
    command = [sys.executable, "-m", "gpmbench.crash", "kill", subject, mode, "--sizes", sizes]
    command += ["--count", "3", "--pool", shm, "--json", tmp_path / "findings.json"]
    if rig.toolchain.architecture:
        command += ["--architecture", rig.toolchain.architecture]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "scripts"), *sys.path])}
    subprocess.run(command, check=True, env=environment)
    findings = Findings.read(tmp_path / "findings.json")
    assert (findings.backend, findings.crashes, findings.violations) == (rig.backend, 3, 0)
    assert findings.interrupted >= interrupted
    assert list(shm.iterdir()) == []


def test_on_a_device(emulated, made_up, shm):  # noqa: F811
    made_up.add_devdax(16 << 20, "memory_controller")
    pool = Pool.format(emulated.device, used_device(shm / "dax0.0", 16 << 20))
    free = pool.free_bytes
    program = """if True:
        import pathlib, sys, gpmbench.machine.pmem.system, gpmbench.crash as crash
        gpmbench.machine.pmem.system.ROOT = pathlib.Path(sys.argv.pop())
        sys.exit(crash.main())
    """
    command = [sys.executable, "-c", program, "kill", "kvs", "gpm", "--count", "3"]
    command += ["--sizes", "sets=256,batch=700,batches=3", "--pool", pool.path, made_up.root]
    assert "3 crashes, 0 violations" in subprocess.check_output(command, text=True)
    assert pool.free_bytes == free


def test_timed_builds_have_no_trace_of_the_hook(rig):
    assert b"fuse" not in rig.binding.read_bytes().replace(b"refuse", b"")
    assert b"fuse" not in rig.builds.kernels(SOURCES / "workloads/kvs.cu").read_bytes()
