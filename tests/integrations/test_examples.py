import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import processes

EXAMPLES = Path(__file__).parents[2] / "examples/frameworks"


def check(train):
    """`train` gives the example's lines, or None if it was killed."""
    whole = train("whole")
    assert train("killed", "--kill-at", "7") is None
    resumed = train("killed")
    assert {"starting at step 6", "starting at step 7"} & set(resumed)
    assert resumed[-1] == whole[-1]
    assert whole[-1].startswith("weights ")


@pytest.mark.parametrize("framework", ["transformers", "lightning", "accelerate"])
def test_a_killed_example_resumes_to_the_same_weights(run, framework):
    def train(*arguments):
        path = EXAMPLES / f"with_{framework}.py"
        result = run("common.example", path=str(path), arguments=arguments)
        assert not result or "error" not in result, result
        return result and result["lines"]

    check(train)


@pytest.mark.slow
def test_the_killed_example_for_jax_does_too(rig, shm, tmp_path, monkeypatch):
    pytest.importorskip("optax")
    monkeypatch.setenv(
        "JAX_COMPILATION_CACHE_DIR", str(tmp_path / "compiled")
    )  # for all three runs
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")

    def train(out, *arguments):
        done = processes.python(rig, shm, EXAMPLES / "with_jax.py", tmp_path / out, *arguments)
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        return None if done.returncode else done.stdout.splitlines()

    check(train)


def test_the_library_imports_no_framework(emulated, shm):
    program = "import sys, libgpm, libgpm.__main__, libgpm.integrations; print(*sys.modules)"
    variables = processes.environment(emulated, shm)
    loaded = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    frameworks = {"torch", "transformers", "lightning", "accelerate", "peft", "jax", "optax"}
    assert "libgpm.checkpoint" in loaded.split()
    assert frameworks.isdisjoint(loaded.split())
