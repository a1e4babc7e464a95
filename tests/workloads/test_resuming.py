"""The native workloads do not persist again what a crashed run had persisted."""

import numpy as np
import pytest

from gpmbench.timing import Stopwatch
from gpmbench.trial import resume, run_once
from libgpm._record import Emulator
from support.cases import SIZES


def bytes_to_finish(emulated, workload, store):
    emulator, clock = Emulator(emulated.device), Stopwatch(emulated.device)
    mark = resume(workload, store, clock)
    emulator.start_record()
    workload.run(store, clock, mark)
    store.finish()
    stores = emulator.stop_record().stores
    workload.verify(store.saved())
    return stores["size"][stores["offset"] >= 4096].sum()  # the payload's, without the marks


def finished(emulated, shm, name, mode):
    workload = emulated.workload(name, SIZES[name])
    store = emulated.store(workload, shm, mode)
    run_once(workload, store, Stopwatch(emulated.device))
    return workload, store


@pytest.mark.parametrize("mode", ["cap-tuned", "gpm"])
def test_bfs_persists_only_the_later_levels(emulated, shm, mode):
    workload, store = finished(emulated, shm, "bfs", mode)
    levels = workload.data["levels"]
    store.region.commit(np.count_nonzero((levels >= 0) & (levels <= 9)))
    assert bytes_to_finish(emulated, workload, store) == 4 * np.count_nonzero(levels > 9)


@pytest.mark.parametrize("mode", ["cap-tuned", "gpm"])
def test_srad_persists_only_the_last_iteration(emulated, shm, mode):
    workload, store = finished(emulated, shm, "srad", mode)
    store.region.commit(2)
    assert bytes_to_finish(emulated, workload, store) == 4 * workload.padded


def test_ps_persists_only_the_tiles_without_a_done_mark(emulated, shm):
    workload, store = finished(emulated, shm, "ps", "gpm")
    arrays = store.saved().arrays
    arrays["done"][4] = arrays["sums"][1, 1100:2200] = 0
    store.region.commit(0)
    assert bytes_to_finish(emulated, workload, store) == 4 * 1100 + 4
