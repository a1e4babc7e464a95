"""`libgpm.Checkpoint` over NumPy's arrays, and arrays that offer only one protocol."""

import os
import random
from collections import Counter
from types import MappingProxyType

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from libgpm import Checkpoint, CheckpointGroup, Code, Pool
from library.driver import files_in, refused, scratch_pool
from support.checkpoints import saves


def sample(seed):
    draw = np.random.default_rng(seed).random
    tied = draw((3, 5), np.float32)
    return {
        "model": {"in": tied, "out": tied, "bias": draw(7).astype(np.float16)},
        "moments": {0: [draw(()), np.array(draw())], 1: (draw((2, 3, 4)).transpose(2, 0, 1), seed)},
        "empty": np.zeros((0, 3)),
        "large": draw(700_001),
        "groups": [{"lr": 0.1 * seed, "betas": (0.9, seed), "fused": None}],
        "random": random.Random(seed).getstate(),
    }


def test_a_nested_state_is_restored_in_place(attach):
    with attach(sample(1)) as checkpoint:
        assert checkpoint.restore() is None
        checkpoint.save(0, {"loss": float("inf"), 3: "é"})
    state = sample(2)
    weights, groups = state["model"]["in"], state["groups"]
    with attach(state) as checkpoint:
        assert checkpoint.restore() == 0
        assert checkpoint.metadata == {"loss": float("inf"), 3: "é"}
    np.testing.assert_equal(state, sample(1))
    assert state["model"]["out"] is weights
    assert state["groups"] is groups
    random.Random().setstate(state["random"])


def test_arrays_are_matched_by_name_and_not_by_order(attach):
    with attach({"a": np.full(3, 1), "b": np.full(3, 2)}) as checkpoint:
        checkpoint.save(1)
    state = {"b": np.zeros(3, int), "a": np.zeros(3, int)}
    attach(state).restore()
    np.testing.assert_equal(state, {"a": [1] * 3, "b": [2] * 3})


def test_an_entry_that_is_rebound_is_followed(attach):
    state = {"w": np.zeros(4), "epoch": 0}
    checkpoint = attach(state)
    for step in range(3):
        state |= {"w": state["w"] + 1, "epoch": step}
        checkpoint.save(step)
    state |= {"w": np.zeros(4), "epoch": None}
    checkpoint.restore()
    np.testing.assert_equal(state, {"w": [3] * 4, "epoch": 2})


def test_tied_arrays_are_stored_once(attach, host_pool):
    weights = np.zeros(1000)
    attach({"a": weights, "b": weights[:], "c": weights.copy()}).save(1)
    assert 16_000 < saves(host_pool)[0].size < 17_000


CHANGES = {
    "shape": (
        lambda s: s.update(large=np.ones((700_001, 1))),
        r"large has the shape \(700001, 1\)",
    ),
    "type": (lambda s: s.update(large=np.ones(700_001, int)), "large has the type int64"),
    "lost": (lambda s: s["model"].pop("bias"), "lacks the array model.bias"),
    "new": (lambda s: s.update(more=np.ones(1)), "more was not saved"),
    "value": (lambda s: s.update(epoch=1), "epoch was not saved"),
    "no array": (lambda s: s.update(random=np.ones(1)), "the array random was not saved"),
    "longer": (lambda s: s["moments"][0].append(1), "moments.0.2 was not saved"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_state_is_refused_and_nothing_is_overwritten(attach, host_pool, change):
    alter, words = CHANGES[change]
    state, untouched = sample(1), sample(2)
    with attach(state) as checkpoint:
        checkpoint.save(1)
        before = files_in(host_pool)
        state |= sample(2)
        alter(state), alter(untouched)
        with refused(Code.MISMATCH, words):
            checkpoint.restore()
    with refused(Code.MISMATCH, "another state.*\n.*Call restore"):
        attach(state).save(2)
    np.testing.assert_equal(state, untouched)
    assert files_in(host_pool) == before


def test_a_name_is_free_until_something_is_saved_under_it(attach):
    attach({"a": np.ones(3)}).close()
    with attach({"b": np.ones(5)}) as checkpoint:
        checkpoint.save(4)
        assert checkpoint.restore() == 4


def cyclic():
    state = {"a": np.ones(1)}
    state["self"] = state
    return state


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"a": np.ones(8)[::2]}, "a: its elements are not contiguous"),
        ({"a": np.ones(8)[::-1]}, "not contiguous"),
        ({"a": np.broadcast_to(1, (3, 3))}, "not contiguous"),
        ({"a": np.array([None])}, "pickle"),
        ({"a": np.ma.ones(2)}, "mask"),
        ({"a": np.ones(1), "b": [print]}, "b.0: it is a builtin_function"),
        ({"a": {random.Random(): 1}}, "cannot be a key"),
        ({"a": 10**5000}, "digits"),
        (np.ones(1), "not a mapping"),
        (cyclic(), "holds itself"),
    ],
)
def test_what_cannot_be_saved_is_named(attach, state, words):
    with refused(Code.INVALID_ARGUMENT, words):
        attach(state).save(1)


def test_what_cannot_be_written_is_saved_and_not_restored(attach):
    frozen, other = np.ones(3), np.ones(3)
    frozen.flags.writeable = False
    for state in (
        {"a": frozen, "b": other, "n": 1},
        MappingProxyType({"a": +frozen, "b": other, "n": 1}),
    ):
        with attach(state) as checkpoint:
            other[:] = 1
            checkpoint.save(1)
            other[:] = 2
            with refused(Code.INVALID_ARGUMENT, "read-only"):
                checkpoint.restore()
            assert other.tolist() == [2] * 3


def test_misuse_is_refused(attach, emulated, host_pool):
    checkpoint = attach(state := {"a": np.ones(3)})
    for step in (-1, 1.5, "3", None):
        with refused(Code.INVALID_ARGUMENT, "A step"):
            checkpoint.save(step)
    with refused(Code.BUSY):
        attach(state)
    checkpoint.close()
    for call in (checkpoint.restore, checkpoint.wait, lambda: checkpoint.save(1)):
        with refused(Code.INVALID_ARGUMENT, "closed"):
            call()
    with refused(Code.DURABILITY):
        attach(state, needed="power")
    CheckpointGroup.create(host_pool, "group", {"a": emulated.device.zeros(1, "u1")}).close()
    with refused(Code.WRONG_KIND):
        Checkpoint("group", state, pool=host_pool)


def test_damage_is_found_before_anything_is_overwritten(attach, shm):
    state = {"a": np.full(100, 1111)}
    checkpoint = attach(state)
    checkpoint.save(1)
    state["a"][:] = 2222
    checkpoint.save(2)
    with (shm / "run").open("r+b") as file:
        file.seek(file.read().index(state["a"].tobytes()))
        file.write(b"x")
    state["a"][:] = 0
    with refused(Code.DAMAGED_CHECKPOINT):
        checkpoint.restore()
    assert not state["a"].any()
    assert (checkpoint.restore(take_older=True), state["a"][0]) == (1, 1111)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "f8", "c8"])
def test_dlpack_describes_an_array_as_numpy_does(attach, dtype):
    saved = (np.arange(24) % 5).astype(dtype).reshape(2, 1, 3, 4).transpose(0, 3, 1, 2)
    with attach({"a": OnlyDlpack(saved)}) as checkpoint:
        checkpoint.save(1)
    attach({"a": (restored := np.zeros_like(saved))}).restore()
    assert np.array_equal(restored, saved)


def test_objects_load_their_state(attach):
    class Schedule:
        def __init__(self, *milestones):
            self.milestones = Counter(milestones)

        def state_dict(self):
            return {"milestones": self.milestones.copy()}

        def load_state_dict(self, state):
            self.milestones = state["milestones"]

    with attach({"w": np.ones(1), "all": [Schedule(3, 3, 8)]}) as checkpoint:
        checkpoint.save(1)
    attach({"w": np.ones(1), "all": [schedule := Schedule(5)]}).restore()
    assert list(schedule.milestones.elements()) == [3, 3, 8]


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(
    st.recursive(
        SCALARS,
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(SCALARS, inner),
        max_leaves=8,
    )
)
def test_any_small_value_comes_back_as_it_was(emulated, value):
    with scratch_pool(emulated) as pool:
        checkpoint = Checkpoint("run", state := {"a": np.ones(1), "value": value}, pool=pool)
        checkpoint.save(1, value)
        state["value"] = "other"
        checkpoint.restore()
        checkpoint.close()
    assert repr(state["value"]) == repr(checkpoint.metadata) == repr(value)


@pytest.mark.parametrize("wait", [True, False])
def test_an_array_may_move_between_the_gpu_and_the_host(rig, shm, wait):
    values = {
        key: np.random.default_rng(n).random(n)
        for key, n in zip("abcd", (3, 501, 7, 9), strict=True)
    }
    pool, place = Pool(rig.device, shm), {"gpu": rig.device.upload, "host": np.copy}

    def placed(scale, *where):
        return {k: place[at](scale * v) for (k, v), at in zip(values.items(), where, strict=True)}

    with Checkpoint("run", placed(1, "gpu", "gpu", "gpu", "host"), pool=pool) as checkpoint:
        checkpoint.save(1, wait=wait)
    with Checkpoint(
        "run", state := placed(0, "gpu", "host", "gpu", "gpu"), pool=pool
    ) as checkpoint:
        checkpoint.restore()
        checkpoint.save(2, wait=wait)
    with Checkpoint("run", state := placed(0, *["host"] * 4), pool=pool) as checkpoint:
        assert checkpoint.restore() == 2
    np.testing.assert_equal(state, values)


def test_a_forked_child_does_not_keep_the_lock(attach):
    checkpoint = attach(state := {"a": np.ones(3)})
    checkpoint.save(1)
    (started, say_started), (released, release) = os.pipe(), os.pipe()
    if (child := os.fork()) == 0:
        os.write(say_started, b".")
        os._exit(len(os.read(released, 1)))
    try:
        os.read(started, 1)
        checkpoint.close()
        assert attach(state).restore() == 1
    finally:
        os.write(release, b".")
        os.waitpid(child, 0)


@pytest.mark.slow
def test_a_large_state_of_long_and_short_arrays_is_restored_from_a_slot_that_is_not_pinned(
    rig, pool
):
    sizes = [5, (70 << 20) + 3, 1000, 300_001, 17, (60 << 20) + 8]
    random = np.random.default_rng(1)
    state = {index: rig.device.empty(size, np.uint8) for index, size in enumerate(sizes)}
    with Checkpoint("run", state, pool=pool) as checkpoint:
        for step in range(3):  # by the last the slot is pinned, and a kernel stores the short ones
            saved = [np.frombuffer(random.bytes(size), np.uint8) for size in sizes]
            state |= dict(enumerate(map(rig.device.upload, saved)))
            checkpoint.save(step)
    for array in state.values():
        array.fill_bytes(0)
    with Checkpoint("run", state, pool=pool) as checkpoint:
        assert checkpoint.restore() == 2
    assert all(np.array_equal(state[index].get(), saved[index]) for index in state)
