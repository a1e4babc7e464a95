"""A state of several hundred arrays, whose bytes can be set and checked as one."""

from typing import Any

import numpy as np

from gpmbench.core.errors import Unavailable
from gpmbench.core.verify import digest, require_equal
from gpmbench.harness.bench import Bench
from gpmbench.harness.modes.store import POISON
from gpmbench.studies.speed.peers import device_name, torch_for

LAYERS = 25
LAYER = (3072, 3, 1024, 1, 1, 1, 4096, 4, 4096, 1, 1, 1)
"""The proportions of a transformer block's weights, biases and norms."""


class Model:
    """Its arrays are PyTorch's where that is installed, since they cost the most to look at."""

    def __init__(self, bench: Bench, *, plain: bool = False) -> None:
        self.bench, self.words, self.turn = bench, bench.words(), 0
        ends = np.cumsum(LAYER * LAYERS) * self.words.size // (sum(LAYER) * LAYERS)
        counts = np.diff(ends, prepend=0).tolist()
        self.state: dict[str, Any]
        try:
            torch = None if plain else torch_for(device_name(bench.device))
        except Unavailable:
            torch = None
        if torch is None:
            self.state = {f"w{i}": bench.device.empty(n, np.int32) for i, n in enumerate(counts)}
        else:
            options = {"dtype": torch.int32, "device": device_name(bench.device)}
            self.state = {f"w{i}": torch.empty(n, **options) for i, n in enumerate(counts)}
        self.implementation = f"tensors of PyTorch {torch.__version__}" if torch else ""

    def renew(self) -> int:
        """Gives every array new contents, and returns their step."""
        self.turn += 1
        self._expected = self.bench.refill(self.words, self.turn)
        self._copy(self.state, gather=False)
        return self.turn

    def spoil(self) -> None:
        self.words.fill_bytes(POISON)
        self._copy(self.state, gather=False)

    def check(self, state: dict[str, Any] | None = None) -> None:
        """The state, or another like it, must be as `renew` last left it."""
        self.words.fill_bytes(POISON)
        self._copy(state or self.state, gather=True)
        require_equal("the restored digest", digest([self.words.get()]), self._expected)

    def _copy(self, state: dict[str, Any], gather: bool) -> None:
        at, stream = self.words.address, self.bench.device.stream
        for name in self.state:
            array = state[name]
            address = array.data_ptr() if hasattr(array, "data_ptr") else array.address
            to, source = (at, address) if gather else (address, at)
            stream.copy(to, source, array.nbytes)
            at += array.nbytes
        stream.wait()
