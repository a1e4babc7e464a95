"""The verification notices each way in which a run can be wrong."""

import numpy as np
import pytest

from gpmbench.core import parallel
from gpmbench.core.errors import WrongAnswer
from gpmbench.core.timing import Stopwatch
from gpmbench.harness.modes import MODES
from gpmbench.harness.trial import run_once, run_trial
from libgpm.kernels import Module
from support.cases import SIZES

MAIN_KERNEL = {
    "kvs": "set_",
    "kvs_mixed": "get",
    "db_insert": "insert_",
    "db_update": "update_",
    "dnn": "convolution_descend",
    "cfd": "stage",
    "blk": "price",
    "hs": "diffuse",
    "bfs": "expand_",
    "srad": "diffuse_",
    "ps": "scan_tiles_",
}


def finished(rig, shm, name, mode="gpm"):
    workload = rig.workload(name, SIZES[name])
    store = rig.store(workload, shm, mode)
    run_once(workload, store, Stopwatch(rig.device))
    return workload, store


def live_values(name, saved):
    """A view of values that are part of the answer."""
    if name.startswith("kvs"):
        table = saved.arrays["table"]
        return table["value"][np.flatnonzero(table["key"])[0] :]
    return saved.arrays["odd" if name == "srad" else next(iter(saved.arrays))].reshape(-1)


@pytest.mark.parametrize("name", SIZES)
def test_one_wrong_value_in_the_pool_is_caught(rig, shm, name):
    workload, store = finished(rig, shm, name)
    live_values(name, store.saved())[0] += 1
    with pytest.raises(WrongAnswer):
        workload.verify(store.saved())


@pytest.mark.parametrize("name", ["dnn", "cfd", "blk", "hs", "srad"])
def test_a_nan_is_caught(rig, shm, name):
    workload, store = finished(rig, shm, name)
    live_values(name, store.saved())[7] = np.nan
    with pytest.raises(WrongAnswer, match="NaN"):
        workload.verify(store.saved())


def test_a_nan_outside_the_reference_s_sample_is_caught(emulated, shm):
    workload = emulated.workload("blk", {"options": (1 << 20) + 5, "rounds": 1})
    store = emulated.store(workload, shm, "cap-mm")
    run_once(workload, store, Stopwatch(emulated.device))
    unchecked = np.setdiff1d(np.arange(1000), workload.data["checked"])[0]
    store.saved().arrays["puts"][unchecked] = np.nan
    with pytest.raises(WrongAnswer, match="NaN"):
        workload.verify(store.saved())


@pytest.mark.parametrize("mode", ["cap-fs", "gpm"])
@pytest.mark.parametrize("name", SIZES)
def test_a_kernel_that_does_nothing_is_caught_even_after_a_good_run(
    rig, shm, monkeypatch, name, mode
):
    prepare, idle = Module.prepare, []

    def prepare_with_switch(module, kernel, *arguments):
        launch = prepare(module, kernel, *arguments)
        return lambda: None if idle and kernel.startswith(MAIN_KERNEL[name]) else launch()

    monkeypatch.setattr(Module, "prepare", prepare_with_switch)
    workload, store = finished(rig, shm, name, mode)
    idle.append(True)
    with pytest.raises(WrongAnswer):
        run_once(workload, store, Stopwatch(rig.device))


@pytest.mark.parametrize("mode", MODES)
def test_a_stale_checkpoint_under_the_last_step_s_number_is_caught(rig, shm, monkeypatch, mode):
    workload, store = finished(rig, shm, "hs", mode)
    advance = workload.advance
    monkeypatch.setattr(workload, "advance", lambda done, until: advance(done, min(until, 84)))
    with pytest.raises(WrongAnswer, match="temperatures"):
        run_once(workload, store, Stopwatch(rig.device))


def test_samples_that_disagree_within_the_tolerance_are_caught(emulated, shm, monkeypatch):
    workload = emulated.workload("blk", SIZES["blk"])
    store = emulated.store(workload, shm)
    verify, nudges = workload.verify, iter([0, 5e-5])

    def nudge_and_verify(saved):
        saved.arrays["calls"][0] += next(nudges)
        return verify(saved)

    monkeypatch.setattr(workload, "verify", nudge_and_verify)
    with pytest.raises(WrongAnswer, match="different samples"):
        run_trial(workload, store, repeats=1)


@pytest.mark.parametrize("name", ["bfs", "kvs", "db_update"])
def test_an_answer_of_many_pieces_is_checked_to_its_end(emulated, shm, monkeypatch, name):
    workload, store = finished(emulated, shm, name)
    monkeypatch.setattr(parallel, "PIECE_BYTES", 256)
    answer = [part.copy() for part in workload.verify(store.saved())]
    assert answer[0].nbytes > 4 * parallel.PIECE_BYTES
    answer[0].flat[-1] ^= 1
    with pytest.raises(WrongAnswer, match="1 of"):
        workload.check(answer)
