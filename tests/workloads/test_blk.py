import numpy as np

from gpmbench.workloads.blk import RATE, drift, terms


def test_prices_lie_within_the_no_arbitrage_bounds(rig, shm):
    calls, puts = rig.solve(rig.workload("blk", {"options": 1001, "rounds": 25}), shm)
    spot, strike, years = (term.at(np.arange(1001)) for term in terms(1))
    spot, discounted = spot * drift(25), strike * np.exp(-RATE * years)
    assert np.all((np.maximum(spot - discounted, 0) - 1e-4 <= calls) & (calls < spot))
    assert np.all((np.maximum(discounted - spot, 0) - 1e-4 <= puts) & (puts < discounted))
