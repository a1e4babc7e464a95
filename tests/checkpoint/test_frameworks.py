"""Real libraries' arrays. Each test is skipped where its library is not installed."""

import signal

import numpy as np
import pytest

from libgpm import Checkpoint, Code
from libgpm.checkpoint._export import export
from libgpm.kernels import pycuda_driver
from library.driver import refused
from support.processes import python
from support.rig import ROOT


def network(torch, seed, steps):
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4))
    model.to(dtype=torch.bfloat16, memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1 * seed)
    for _ in range(steps):
        model(torch.randn(2, 3, 8, 8, dtype=torch.bfloat16)).pow(3).sum().backward()
        optimizer.step()
    return {"model": model, "optimizer": optimizer}


def dicts(state):
    return {name: part.state_dict() for name, part in state.items()}


@pytest.mark.parametrize("steps", [0, 1], ids=["fresh optimiser", "used optimiser"])
def test_a_model_and_its_optimiser(torch, pool, steps):
    saved, state = network(torch, 1, 3), network(torch, 2, steps)
    with Checkpoint("run", saved, pool=pool) as checkpoint:
        checkpoint.save(3)
    weights = state["model"][0].weight.data_ptr()
    with Checkpoint("run", state, pool=pool) as checkpoint:
        assert checkpoint.restore() == 3
        checkpoint.save(4, wait=False)
    found, expected = dicts(state), dicts(saved)
    assert found["optimizer"].pop("param_groups") == expected["optimizer"].pop("param_groups")
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert state["model"][0].weight.data_ptr() == weights


def test_state_dicts_serve_too_if_they_are_whole(torch, pool, tmp_path):
    from safetensors.torch import load_file

    saved = dicts(network(torch, 1, 3))
    with Checkpoint("run", saved, pool=pool) as checkpoint:
        checkpoint.save(3)
    fresh = Checkpoint("run", dicts(network(torch, 2, 0)), pool=pool)
    with fresh, refused(Code.MISMATCH, "Give an optimiser itself"):
        fresh.restore()
    other = network(torch, 2, 1)
    Checkpoint("run", dicts(other), pool=pool).restore()
    torch.testing.assert_close(other["model"].state_dict(), saved["model"], rtol=0, atol=0)
    export("run", tmp_path / "out", pool)
    assert load_file(tmp_path / "out")["model.0.weight"].equal(saved["model"]["0.weight"].cpu())


def test_tensors_that_have_no_plain_memory_are_refused(torch, pool):
    dense = torch.ones(4, 4)
    for tensor in (dense[:, :2], dense.to_sparse(), dense.to("meta"), (dense * 1j).conj()):
        with refused(Code.INVALID_ARGUMENT, "Cannot save a: "):
            Checkpoint("run", {"a": tensor}, pool=pool)


@pytest.mark.parametrize("wait", [True, False])
def test_pytorch_s_current_stream_is_respected(gpu, torch, pool, wait):
    with torch.cuda.stream(torch.cuda.Stream()):
        weights = torch.zeros(1 << 20)
        with Checkpoint("run", {"w": weights}, pool=pool) as checkpoint:
            for step in (1, 2):
                torch.cuda._sleep(100_000_000)
                weights.fill_(step)
                checkpoint.save(step, wait=wait)
                weights.fill_(-1)
            checkpoint.wait()
            torch.cuda._sleep(100_000_000)
            weights.fill_(-2)
            checkpoint.restore()
        assert weights.unique().tolist() == [2]


@pytest.mark.parametrize("protocol", ["interface", "dlpack"])
def test_cupy_s_current_stream_is_respected(gpu, pool, protocol):
    cupy = pytest.importorskip("cupy")
    late = cupy.ElementwiseKernel(
        "float32 x", "float32 y", "for (int i = 0; i < 50; ++i) __nanosleep(1000000); y = x"
    )
    with cupy.cuda.Stream(non_blocking=True):
        given = weights = cupy.zeros((30, 20), "f4").T
        if protocol == "dlpack":
            only = {name: getattr(weights, name) for name in ("__dlpack__", "__dlpack_device__")}
            given = type("OnlyDlpack", (), only)()
        with Checkpoint("run", {"w": given}, pool=pool) as checkpoint:
            for step in (1, 2):
                late(np.float32(step), weights)
                checkpoint.save(step, wait=False)
                weights.fill(-1)
            checkpoint.restore()
        assert np.unique(weights.get()).tolist() == [2]


def test_pycuda_s_arrays_are_restored_into_numba_s(gpu, pool):
    pycuda_driver()
    gpuarray, cuda = pytest.importorskip("pycuda.gpuarray"), pytest.importorskip("numba.cuda")
    values = np.arange(1000.0).reshape(10, 100)
    with Checkpoint("run", {"w": gpuarray.to_gpu(values)}, pool=pool) as checkpoint:
        checkpoint.save(1, wait=False)
    restored = cuda.to_device(0 * values, stream=cuda.stream())
    Checkpoint("run", {"w": restored}, pool=pool).restore()
    assert np.array_equal(restored.copy_to_host(), values)


def test_a_context_that_is_not_the_primary_one(gpu, rig, pool, shm, tmp_path):
    (tmp_path / "own.py").write_text(
        "import libgpm, numpy, pycuda.autoinit\n"
        "from pycuda import gpuarray\n"
        "checkpoint = libgpm.Checkpoint('run', {'w': gpuarray.to_gpu(numpy.arange(1e6))})\n"
        "checkpoint.save(1, wait=False)\n"
    )
    done = python(rig, shm, tmp_path / "own.py")
    assert (done.returncode, done.stderr) == (0, "")
    assert Checkpoint("run", {"w": (found := np.zeros(10**6))}, pool=pool).restore() == 1
    assert np.array_equal(found, np.arange(1e6))


@pytest.mark.slow
def test_a_killed_training_run_resumes_to_the_same_weights(torch, rig, shm, tmp_path):
    def train(*arguments):
        return python(rig, shm, ROOT / "examples/train.py", "--disk", tmp_path, *arguments)

    whole = train("--name", "whole")
    assert whole.returncode == 0, whole.stderr
    assert train("--kill-at", "25").returncode == -signal.SIGKILL
    resumed = train().stdout.splitlines()
    assert resumed[0].split()[3] in ("24", "25")
    assert resumed[1] == whole.stdout.splitlines()[1]


def test_tensors_that_become_lazy_are_refused(torch, pool):
    with Checkpoint("run", state := {"a": torch.ones(2) * 1j}, pool=pool) as checkpoint:
        for tensor in (state["a"].conj(), torch.nn.LazyLinear(2).weight):
            state["a"] = tensor
            with refused(Code.INVALID_ARGUMENT, "Cannot save a: "):
                checkpoint.save(1)


def test_an_optimiser_with_a_history_resumes(torch, pool):
    def start():
        weights = torch.linspace(1, 2, 9).requires_grad_()
        return {"w": weights, "o": torch.optim.LBFGS([weights], 0.1, 3, history_size=2)}

    def train(state, steps):
        def loss():
            state["o"].zero_grad()
            (value := state["w"].pow(4).sum()).backward()
            return value.detach()

        return [state["o"].step(loss).item() for _ in range(steps)]

    train(saved := start(), 2)
    with Checkpoint("run", saved, pool=pool) as checkpoint:
        checkpoint.save(2)
    Checkpoint("run", state := start(), pool=pool).restore()
    assert train(state, 2) == train(saved, 2)


def test_an_optimiser_that_does_not_fit_is_explained(torch, pool):
    state = network(torch, 1, 0)
    with Checkpoint("run", state, pool=pool) as checkpoint:
        checkpoint.save(0)
        with refused(Code.MISMATCH, "optimizer refuses"):
            state["optimizer"] = torch.optim.Adam(state["model"][0].parameters())
            checkpoint.restore()


def test_tensors_that_differ_in_one_fact_are_each_saved_as_they_are(torch, pool, monkeypatch):
    def tensors():
        square = torch.arange(16, dtype=torch.float32).reshape(4, 4)
        as_bytes = torch.arange(16, dtype=torch.uint8)
        views = [square, square.t(), square.reshape(2, 8), square.view(torch.int32), square[1:]]
        return dict(enumerate(it.clone() for it in [*views, as_bytes])) | {
            "narrow": as_bytes.view(torch.uint4)
        }

    def facts(state):
        return [(it.dtype, it.shape, it.stride()) for it in state.values()]

    for name in ("by-table", "by-python"):
        with Checkpoint(name, tensors(), pool=pool) as checkpoint:
            checkpoint.save(1)
        with Checkpoint(name, restored := dict.fromkeys(tensors()), pool=pool) as checkpoint:
            checkpoint.restore()
        assert facts(restored) == facts(tensors())
        assert all(torch.equal(restored[index], tensors()[index]) for index in range(6))
        monkeypatch.setattr(torch.Tensor, "__dlpack_c_exchange_api__", None, raising=False)
