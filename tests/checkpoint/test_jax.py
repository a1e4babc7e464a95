"""JAX's arrays cannot be changed, so a restore replaces them."""

import dataclasses

import numpy as np
import pytest

import libgpm
from libgpm import Checkpoint, Code
from library.driver import refused


@pytest.fixture
def jax(rig):
    jax = pytest.importorskip("jax")
    devices = jax.devices() if rig.backend == "cuda" else jax.devices("cpu")
    with jax.default_device(devices[0]):
        yield jax


def assert_same(jax, found, expected):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert jax.typeof(one) == jax.typeof(other)
        assert bool(jax.numpy.all(one == other))


def test_arrays_are_replaced_and_their_copies_stay(jax, pool):
    ones = jax.numpy.ones
    Checkpoint("run", {"params": {"w": 2 * ones(3)}, "ema": {"w": 3 * ones(3)}}, pool=pool).save(1)
    params = {"w": (elsewhere := ones(3))}
    Checkpoint("run", state := {"params": params, "ema": params}, pool=pool).restore()
    assert (params["w"][0], state["ema"]["w"][0], elsewhere[0]) == (2, 3, 1)


def test_pytrees_keys_and_weak_types(jax, pool):
    optax = pytest.importorskip("optax")

    @dataclasses.dataclass(frozen=True)
    class Train:
        weights: object
        apply: object

    class Custom:
        def __init__(self, value):
            self.value = value

    jax.tree_util.register_dataclass(Train, ["weights"], ["apply"])
    jax.tree_util.register_pytree_node(
        Custom, lambda c: ((c.value,), None), lambda _, v: Custom(*v)
    )

    def make(seed):
        key = jax.random.key(seed, impl="rbg")
        weights = {"w": jax.random.normal(key, (2, 3), "bfloat16")}
        optimizer = optax.adamw(0.1)
        moments = optimizer.update(weights, optimizer.init(weights), weights)[1]
        rest = [
            Custom(jax.numpy.asarray(seed * 0.5)),
            jax.random.split(key),
            jax.numpy.ones((0, 2)),
        ]
        return {"train": Train(weights, print), "moments": moments, "key": key, "rest": rest}

    Checkpoint("run", make(1), pool=pool).save(1, wait=False)
    Checkpoint("run", state := make(2), pool=pool).restore()
    assert_same(jax, state, make(1))
    assert_same(jax, libgpm.load("run", pool=pool, only="moments"), make(1)["moments"])


def test_what_jax_would_spoil_is_refused(jax, pool):
    Checkpoint("run", {"a": np.ones(2)}, pool=pool).save(1)
    with refused(Code.MISMATCH, "jax_enable_x64"):
        Checkpoint("run", {"a": jax.numpy.ones(2)}, pool=pool).restore()
    (donated := jax.numpy.ones(2)).delete()
    with refused(Code.INVALID_ARGUMENT, "donated"):
        Checkpoint("other", {"a": donated}, pool=pool)


@pytest.mark.parametrize("wait", [True, False])
def test_an_array_that_is_still_being_computed(jax, rig, pool, wait):
    size, rounds = (4096, 300) if rig.backend == "cuda" else (64, 2000)
    turn = jax.numpy.roll(jax.numpy.eye(size), 1, axis=0)

    @jax.jit
    def long(start):
        return jax.lax.fori_loop(
            0, rounds, lambda _, x: turn @ x, start * jax.numpy.ones_like(turn)
        )

    reuse = jax.jit(lambda x: x * 0, donate_argnums=0)
    with Checkpoint("run", state := {"a": long(0.0)}, pool=pool) as checkpoint:
        for step in (1, 2, 3):
            state["a"] = long(float(step))
            checkpoint.save(step, wait=wait)
            reuse(state["a"])
            checkpoint.wait()
            assert np.unique(libgpm.load("run", pool=pool, only="a")).tolist() == [step]
