import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from libgpm import has_gpu
from pipeline.project import ROOT
from support.tables import rows_of

pytestmark = pytest.mark.slow

SAVE_AND_RESTORE = """
import libgpm, numpy as np
weights = np.arange(1 << 22, dtype=np.float32)  # enough for several threads
with libgpm.Checkpoint("run", {"weights": weights}) as checkpoint:
    checkpoint.save(7)
    weights[:] = 0
    assert checkpoint.restore() == 7 and weights[-1] == weights.size - 1
assert not libgpm.Device().emulated
"""
TABLE = """
import libgpm
with libgpm.Table("pairs", capacity=4, dtype="int64") as table:
    table.add([3, 3], [1, 2])
print(libgpm.Table("pairs").get([3])[0])
"""
KERNEL = """
#include <gpm/export.cuh>
__device__ void scale(double* values, double factor) { values[gpm::thread_index()] *= factor; }
GPM_EXPORT(scale)
"""
LAUNCH = """
import libgpm, libgpm.kernels, numpy as np
device = libgpm.Device.emulator()
values = device.upload(np.arange(4.0))
libgpm.kernels.Module.compile(device, "scale.cu").launch("scale", 1, 4, values, 1.5)
print(values.get().tolist())
"""


@pytest.fixture(params=["git", "wheel"])
def alone(request, library, empty):
    """LibGPM's own distribution, with NumPy and safetensors."""
    if request.param == "wheel":
        empty.install(library.wheel).succeeded()
    installation = empty if request.param == "wheel" else library.installation
    installation.borrow("numpy*", "safetensors*")
    return installation


def tracked(directory, *paths):
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *paths]
    listed = subprocess.check_output(command, cwd=directory, text=True)
    return [name for name in listed.splitlines() if (directory / name).exists()]


def test_libgpm_needs_no_pipeline_compiler_or_gpu(alone, tmp_path, shm):
    def run(*command):
        bare = {"PATH": "", "GPM_POOL": shm, "CUDA_VISIBLE_DEVICES": ""}
        return alone.run(*command, cwd=tmp_path, **bare).succeeded().screen

    run("python", "-c", SAVE_AND_RESTORE)
    assert "step 7: whole" in run("libgpm", "verify", "run")
    run("libgpm", "export", "run", "run.safetensors")
    assert load_file(tmp_path / "run.safetensors")["weights"][12345] == 12345
    if not has_gpu():
        screen = run("python", "-c", TABLE)
        assert "runs in the emulator" in screen
        assert "[3]" in screen
        assert "batch 1: whole" in run("libgpm", "verify", "pairs")
    include = Path(run("libgpm", "include").strip())
    assert include.is_relative_to(alone.home)
    ours = ROOT / "cuda/include"
    assert all((include / header.relative_to(ours)).exists() for header in ours.rglob("*"))


def test_libgpm_alone_runs_a_users_kernel_in_the_emulator(alone, tmp_path):
    (tmp_path / "scale.cu").write_text(KERNEL)
    done = alone.run("python", "-c", LAUNCH, cwd=tmp_path).succeeded()
    assert done.screen == "[0.0, 1.5, 3.0, 4.5]\n"


def test_libgpm_alone_checks_a_program(library, tmp_path):
    library.installation.borrow("numpy*", "safetensors*")
    shutil.copy(ROOT / "examples/checkpoint.cu", tmp_path)
    command = ["libgpm", "check", "checkpoint.cu", "--images=10"]
    done = library.installation.run(*command, cwd=tmp_path, XDG_CACHE_HOME=tmp_path)
    assert "all recovered" in done.succeeded().screen


def test_libgpm_alone_has_all_its_files_and_none_of_the_benchmark(library):
    wheel = zipfile.ZipFile(library.wheel)
    (metadata,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
    required = re.findall(r"^Requires-Dist: (\w+)[^;\n]*$", wheel.read(metadata).decode(), re.M)
    assert required == ["numpy", "safetensors"]
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == {
        *tracked(ROOT / "scripts", "libgpm"),
        *(f"libgpm/{name}" for name in tracked(ROOT, "cuda", ":!cuda/workloads")),
        "libgpm/_libgpm.so",
        "libgpm/_emulator.so",
    }


@pytest.mark.parametrize("first", ["import torch", "import libgpm; libgpm.Device()"])
def test_libgpm_loads_beside_pytorchs_openmp(from_git, tmp_path, shm, first):
    site = Path(pytest.importorskip("torch").__file__).parents[1]
    both = "import torch; assert torch.ones(1 << 22).sum() == 1 << 22"
    script = "\n".join(
        [f"import sys; sys.path.append({str(site)!r})", first, both, SAVE_AND_RESTORE]
    )
    from_git.run("python", "-c", script, cwd=tmp_path, GPM_POOL=shm).succeeded()


def test_no_file_of_the_packages_is_left_out(from_git):
    kept = tracked(ROOT / "scripts")
    assert [name for name in kept if not (from_git.packages / name).exists()] == []


def test_a_wheel_replays_a_recorded_run(everything, empty, tmp_path):
    empty.install(everything.wheel).succeeded()
    empty.borrow("*")
    settings = ["replay=h200", "workloads=kvs"]
    words = ["table5", "--report=page.html", "--report-after-run", "--config", *settings]
    empty.run("gpmbench", *words, cwd=tmp_path).succeeded()
    assert "GPM on NVIDIA H200" in (tmp_path / "page.html").read_text()
    rows = rows_of(tmp_path / "results/replay-h200/reports/table5.tsv")
    assert {(row["backend"], row["status"]) for row in rows} == {("cuda", "ok")}


def test_gpmbench_runs_a_users_workload_from_their_directory(from_git, everything, tmp_path, shm):
    home = shutil.copytree(ROOT / "examples/workload", tmp_path / "my $(work)")
    (home / "json.py").write_text("raise SystemExit('a file of the user shadows a module')")
    before = from_git.files()

    def gpmbench(*words):
        settings = ["backend=emulated", "out=out", f"pool={shm}", "repeats=1", "workload_dirs=."]
        settings += ["workloads=logistic,blk", "modes=cap-fs,gpm"]
        return from_git.run("gpmbench", *words, "--config", *settings, cwd=home).succeeded()

    mutant = "log_view.append.persist"
    caught, recovered = f"out/raw/crashtest/mutants/{mutant}.json", "out/raw/table5/logistic.json"
    gpmbench("figure9", "logistic", caught, recovered)
    rows = rows_of(home / "out/reports/figure9.tsv")
    assert [(row["label"], row["status"]) for row in rows[1::2]] == [
        ("BLK", "ok"),
        ("Logistic", "ok"),
    ]
    trial, cell = (json.loads((home / name).read_text()) for name in (caught, recovered))
    assert (trial["caught"], trial["commit"]) == (True, everything.commit[:12])
    assert (cell["status"], cell["commit"]) == ("ok", everything.commit[:12])
    assert from_git.files() == before

    with (home / "logistic.cu").open("a") as kernels:
        kernels.write("// edited\n")
    plan = gpmbench("figure9", "--dry-run").plan
    assert (plan["build_kernels"], plan["measure"], plan.get("prepare")) == (1, 2, None)
