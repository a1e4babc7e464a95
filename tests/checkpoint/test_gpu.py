"""On a GPU: a save is right whatever is in flight, and does the training no harm."""

import gc
import time
import warnings
from contextlib import contextmanager

import pytest

import libgpm
from libgpm import Checkpoint, Code
from library.driver import refused, skip_without_room

pytestmark = pytest.mark.usefixtures("gpu")
MIB = 1 << 20


def values(pool, step=None):
    return libgpm.load("run", pool=pool, step=step, only="a").unique().tolist()


@pytest.mark.parametrize("wait", [True, False])
@pytest.mark.parametrize("own_stream", [False, True])
def test_a_pinned_tensor_that_is_still_being_copied_to(torch, pool, wait, own_stream):
    pinned = torch.zeros(16 * MIB, device="cpu").pin_memory()
    with Checkpoint("run", {"a": pinned}, pool=pool) as checkpoint:
        for step in (1, 2, 3):
            with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
                source = torch.full(pinned.shape, float(step))
                torch.cuda._sleep(200_000_000)
                pinned.copy_(source, non_blocking=True)
            checkpoint.save(step, wait=wait)
            checkpoint.wait()
            assert values(pool) == [step]


def test_a_graph_is_captured_while_a_save_is_under_way(torch, pool, tmp_path):
    skip_without_room(pool, 8 << 30)
    weights, counter = torch.empty(512 * MIB, dtype=torch.int32), torch.zeros(1)
    with Checkpoint("run", {"a": weights}, pool=pool) as checkpoint:
        for step in (1, 2, 3):
            weights.fill_(step)
            checkpoint.save(step, wait=False)
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                for _ in range(5000):
                    counter += 1
            graph.replay()
        checkpoint.restore()
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            counter += 1
            with refused(Code.INVALID_ARGUMENT, "outside the capture"):
                checkpoint.save(4)
        weights.zero_()
        assert (checkpoint.restore(), counter.item()) == (3, 15000)
    assert weights.eq(3).all()


@contextmanager
def only_free(torch, size):
    gc.collect()
    torch.cuda.empty_cache()
    ballast = []
    for piece in (1 << 30, 32 * MIB, MIB):
        while torch.cuda.mem_get_info()[0] >= size + max(piece, 2 * MIB):
            ballast.append(torch.empty(piece, dtype=torch.uint8))
    try:
        yield
    finally:
        ballast.clear()
        torch.cuda.empty_cache()


@pytest.mark.whole_gpu
@pytest.mark.parametrize("idle", [False, True], ids=["free", "idle in PyTorch's cache"])
def test_a_snapshot_takes_no_memory_from_the_next_step(torch, pool, idle):
    skip_without_room(pool, 4 << 30)
    weights = torch.empty(1024 * MIB, dtype=torch.uint8)
    with only_free(torch, 1536 * MIB), Checkpoint("run", {"a": weights}, pool=pool) as checkpoint:
        if idle:
            torch.empty(1400 * MIB, dtype=torch.uint8)
        for step in (1, 2, 3):
            weights.fill_(step)
            with warnings.catch_warnings(action="error"):
                checkpoint.save(step, wait=False)
            weights.fill_(0)
            torch.empty(1200 * MIB, dtype=torch.uint8).fill_(9)
        assert checkpoint.restore() == 3
    assert (weights.min().item(), weights.max().item()) == (3, 3)


@pytest.mark.whole_gpu
@pytest.mark.parametrize("wait", [True, False])
def test_a_full_gpu_saves_and_restores(torch, pool, wait):
    skip_without_room(pool, 1 << 30)
    state = {"a": torch.full((200 * MIB + 3,), 7, dtype=torch.uint8), "b": torch.ones(5)}
    state["a"][:1].zero_().fill_(7)  # loads those kernels while there is room
    with only_free(torch, 8 * MIB), warnings.catch_warnings(action="ignore"):
        with Checkpoint("run", state, pool=pool) as checkpoint:
            checkpoint.save(1, wait=wait)
        state["a"].zero_()
        assert Checkpoint("run", state, pool=pool).restore() == 1
    assert (state["a"].min().item(), state["a"].max().item()) == (7, 7)


@pytest.mark.whole_gpu
def test_a_restore_gives_its_memory_back(torch, pool):
    skip_without_room(pool, 2 << 30)
    model = torch.nn.Linear(1 << 14, 1 << 13)
    with Checkpoint("run", {"model": model}, pool=pool) as checkpoint:
        checkpoint.save(1)
        checkpoint.save(2)
        free = torch.cuda.mem_get_info()[0]
        checkpoint.restore()
        deadline = time.monotonic() + 30  # with plenty left, a thread frees it
        while torch.cuda.mem_get_info()[0] < free - 8 * MIB:
            assert time.monotonic() < deadline


def captured_adam(torch):
    torch.manual_seed(1)
    model, rate = torch.nn.Linear(64, 64), torch.tensor(0.1)
    optimizer = torch.optim.Adam(model.parameters(), rate, capturable=True)
    inputs, side = torch.randn(8, 64), torch.cuda.Stream()

    def step():
        optimizer.zero_grad()
        model(inputs).pow(2).sum().backward()
        optimizer.step()

    def capture():
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            step()
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            step()
        return graph

    return model, optimizer, capture


@pytest.mark.parametrize("overlaps", [False, True])
def test_a_captured_step_goes_on_alike_after_a_restore(torch, pool, overlaps):
    model, optimizer, capture = captured_adam(torch)
    state, overlap = {"model": model, "optimizer": optimizer}, optimizer if overlaps else None
    with Checkpoint("run", state, pool=pool, overlap=overlap) as checkpoint:
        graph, ends = capture(), []
        graph.replay()
        checkpoint.save(1, wait=False)
        for _ in range(2):
            for _ in range(3):
                graph.replay()
                optimizer.param_groups[0]["lr"].mul_(0.5)
            ends.append(model.weight.clone())
            checkpoint.restore()
    assert ends[0].equal(ends[1])


def overlapped(torch):
    torch.manual_seed(1)
    layers = [torch.nn.Linear(4096, 4096) for _ in range(6)]
    model = torch.nn.Sequential(*layers, torch.nn.BatchNorm1d(4096))
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        optimizer.zero_grad()
        model(torch.randn(4, 4096)).pow(3).sum().backward()
        optimizer.step()

    return {"model": model, "optimizer": optimizer}, step


def test_overlap_saves_each_step_as_it_was_with_no_snapshot(torch, pool):
    skip_without_room(pool, 4 << 30)
    state, step = overlapped(torch)
    with Checkpoint("run", state, pool=pool, overlap=state["optimizer"]) as checkpoint:
        for number in range(4):
            step()
            expected = {key: it.cpu() for key, it in state["model"].state_dict().items()}
            torch.cuda.reset_peak_memory_stats()
            before = torch.cuda.memory_allocated()
            checkpoint.save(number, wait=False)
            assert torch.cuda.max_memory_allocated() - before < 128 * MIB
            step()
            checkpoint.wait()
            found = libgpm.load("run", pool=pool, only="model")
            torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_overlap_drops_a_save_whose_tensors_something_else_changed(torch, pool):
    skip_without_room(pool, 4 << 30)
    state, step = overlapped(torch)
    with Checkpoint("run", state, pool=pool, overlap=state["optimizer"]) as checkpoint:
        step()
        checkpoint.save(1)
        torch.cuda._sleep(200_000_000)
        checkpoint.save(2, wait=False)
        state["model"][5].weight.data[7, 7] += 1
        with refused(Code.ABORTED, "changed outside its step"):
            checkpoint.wait()
        assert checkpoint.steps() == [1]
