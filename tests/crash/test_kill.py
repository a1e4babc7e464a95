"""In a process of their own, since a process that has used CUDA cannot fork one that does."""

import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from gpmbench.core import locks
from gpmbench.core.errors import UserError
from gpmbench.studies.crashtest import methods
from gpmbench.studies.crashtest.findings import Findings
from gpmbench.studies.crashtest.kill import HOOK, _fork, _receive
from gpmbench.studies.crashtest.library import KERNELS
from libgpm import GpmError, Pool
from libgpm.errors import Code
from libgpm.toolchain import SOURCES, Toolchain
from support.made_up import made_up, used_device  # noqa: F401
from support.nvcc import find_nvcc
from support.rig import ROOT

pytestmark = pytest.mark.slow


def kill(rig, shm, output, subject, mode, sizes, count=3, fault=""):
    program = f"{fault}\nimport gpmbench.crash\nraise SystemExit(gpmbench.crash.main())"
    command = [sys.executable, "-c", program, "kill", subject, mode, "--sizes", sizes]
    command += ["--count", str(count), "--pool", shm, "--json", output]
    if rig.toolchain.architecture:
        command += ["--architecture", rig.toolchain.architecture]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "scripts"), *sys.path])}
    return subprocess.run(command, env=environment).returncode, Findings.read(output)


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
    status, findings = kill(rig, shm, tmp_path / "findings.json", subject, mode, sizes)
    assert status == 0
    assert (findings.backend, findings.crashes, findings.violations) == (rig.backend, 3, 0)
    assert findings.interrupted >= interrupted
    assert list(shm.iterdir()) == []


def test_a_recovery_that_undoes_nothing_is_found(rig, shm, tmp_path):
    fault = "from gpmbench.harness.modes.direct import UndoLogged\ndel UndoLogged.recover"
    subject = ("kvs", "gpm", "sets=256,batch=700,batches=3")
    # A GPU's threads all log before any overwrites, so a kill early in a batch needs no undoing.
    status, findings = kill(rig, shm, tmp_path / "findings.json", *subject, 21, fault)
    assert status == 1
    assert findings.violations > 0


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


def test_the_hook_adds_no_trap_to_a_kernel(tmp_path):
    def assembly(*flags):
        includes = [f"-I{directory}" for directory in Toolchain("sm_90").include_directories()]
        command = [find_nvcc(), "-std=c++17", "-arch=sm_90", "-ptx", *includes, *flags, KERNELS]
        subprocess.run([*command, "-o", tmp_path / "ptx"], check=True)
        return (tmp_path / "ptx").read_text()

    plain, hooked = assembly(), assembly("-include", HOOK)
    assert hooked.count("nanosleep") > plain.count("nanosleep")
    assert "trap;" not in hooked


@pytest.mark.parametrize(("architecture", "alone"), [("sm_90", True), (None, False)])
def test_on_a_gpu_one_test_kills_at_a_time(monkeypatch, shm, tmp_path, architecture, alone):
    monkeypatch.setenv("GPMBENCH_LOCKS", str(tmp_path))
    killer = Mock(run=lambda *_: not locks.is_free(locks.kill_lock()))
    monkeypatch.setattr(methods, "Killer", lambda *_: killer)
    assert methods.kill("kvs", "gpm", {}, architecture, 1, 1, tmp_path, shm) == alone
    assert locks.is_free(locks.kill_lock())


def test_a_child_that_cannot_use_the_gpu_says_so_plainly(capfd):
    def work(_):
        raise GpmError(Code.TOOLCHAIN, "CUDA cannot use the GPU.")

    process, pipe = _fork(work)
    with pytest.raises(UserError, match="ended by itself with status 1"):
        _receive(pipe, process)
    assert capfd.readouterr().err == "CUDA cannot use the GPU.\n"


def test_timed_builds_have_no_trace_of_the_hook(rig):
    assert b"fuse" not in rig.binding.read_bytes().replace(b"refuse", b"")
    assert b"fuse" not in rig.builds.kernels(SOURCES / "workloads/kvs.cu").read_bytes()
