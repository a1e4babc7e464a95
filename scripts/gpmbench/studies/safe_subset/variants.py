"""Times a program as generated, durably, as written by hand, and as a library has it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from gpmbench.core.results import Timing
from gpmbench.core.timing import Stopwatch, measure, summarise
from gpmbench.studies.safe_subset.generator import Launch, launches
from gpmbench.studies.safe_subset.language import Program
from gpmbench.studies.safe_subset.results import DURABLE, HAND, SUBSET, Run
from gpmbench.studies.safe_subset.running import INEXACT, Loaded, Passes, Saved, require_alike
from libgpm import Pool
from libgpm.kernels import Module

HAND_SOURCE = Path(__file__).with_name("hand.cu")
ELEMENTS_PER_BLOCK = {"sgemm": 128 * 128, "filter": 4096, "floyd_warshall": 4096, "reduction": 256}
"""In hand.cu. The others have 1,024."""
IN_LIBRARIES = ("sum", "sgemm", "filter", "prefix_sum", "reduction")
LAUNCHES_PER_SAMPLE = 10
"""At least, on a GPU, so that the wait at a sample's end counts for little."""


def by_hand(program: Program) -> list[Launch]:
    each = ELEMENTS_PER_BLOCK.get(program.name, 1024)
    sizes = ((f.out.size, next(iter(f.inputs.values())).shape[0]) for f in program.passes)
    return [Launch(program.name, -(-size // each), 256, (n,)) for size, n in sizes]


def lines_by_hand(name: str) -> int:
    text = HAND_SOURCE.read_text().partition(f"\n// {name}\n")[2].partition("GPM_EXPORT")[0]
    return len(re.findall(r"^ *(?!//)\S", text, re.MULTILINE))


def library_calls(arrays: Any, images: Any) -> dict[str, Callable[..., Any]]:
    """CuPy's for a kernel's inputs. NumPy and scipy.ndimage take the same arguments."""
    weights = arrays.asarray(np.outer([1, 2, 1], [1, 2, 1]).astype(np.float32) / 16)
    blur = partial(images.correlate, weights=weights, mode="nearest")
    calls = (arrays.add, arrays.matmul, blur, arrays.cumsum, arrays.sum)
    return dict(zip(IN_LIBRARIES, calls, strict=True))


@dataclass(frozen=True)
class Variants:
    loaded: Loaded
    repeats: int
    sampling_seconds: float = 0

    def generated(self, kernels: Module, hand: Module | None, pool: Pool) -> Iterator[Run]:
        loaded, program = self.loaded, self.loaded.program
        passes = loaded.prepare(kernels, launches(program))
        error, answer = loaded.verify(passes), loaded.output()
        facts = {
            name: getattr(program, name) for name in ("source_lines", "static_bytes", "loop_bound")
        }
        run = Run(
            kernel=program.name, variant=SUBSET, timing=self._time(passes), max_error=error, **facts
        )
        require_alike(f"{program.name}, run again,", loaded.output(), answer, 0)
        yield run
        if hand:
            timing = self._time(loaded.prepare(hand, by_hand(program)))
            error = require_alike(f"{program.name} by hand", loaded.output(), answer, INEXACT)
            lines = lines_by_hand(program.name)
            yield Run(
                kernel=program.name,
                variant=HAND,
                timing=timing,
                max_error=error,
                source_lines=lines,
            )
        timing = self._durably(kernels, pool, answer)
        pool.remove("output")
        yield run.model_copy(update={"variant": DURABLE, "timing": timing})

    def _durably(self, kernels: Module, pool: Pool, answer: Any) -> Timing:
        """To warm up, it stops half way through the middle pass, and resumes from the pool."""
        loaded, plan = self.loaded, launches(self.loaded.program)
        saved = Saved(pool, "output", loaded, plan[0].blocks)
        *begun, last = plan[: len(plan) // 2 + 1]
        saved.clear()
        _launch(
            loaded.prepare(kernels, [*begun, last._replace(blocks=last.blocks // 2 or 1)], saved)
        )
        loaded.poison()
        loaded.device.stream.wait()
        saved.recover()
        passes, samples = loaded.prepare(kernels, plan, saved), []
        for _ in range(1 + (self.repeats if len(plan) < 100 else 1)):
            with (clock := Stopwatch(loaded.device)).running():
                _launch(passes)
            samples.append(clock.seconds)
            require_alike(f"{loaded.program.name} in the pool", saved.output(), answer, 0)
            saved.output().fill(-1)
            saved.clear()
        return summarise(samples[1:])

    def library(self, hand: Module, modules: tuple[str, str]) -> Run:
        loaded, program = self.loaded, self.loaded.program
        arrays, images = map(import_module, modules)
        shapes = [stream.shape for stream in program.passes[0].inputs.values()]
        inputs = [arrays.asarray(v.reshape(s)) for v, s in zip(loaded.inputs, shapes, strict=True)]
        call = partial(library_calls(arrays, images)[program.name], *inputs)
        timing, found = self._time([call]), getattr(arrays, "asnumpy", np.asarray)(call()).ravel()
        _launch(loaded.prepare(hand, by_hand(program)))
        error = require_alike(f"the library's {program.name}", found, loaded.output(), 10 * INEXACT)
        variant = "cublas" if program.name == "sgemm" else "cupy"
        return Run(kernel=program.name, variant=variant, timing=timing, max_error=error)

    def _time(self, passes: Passes) -> Timing:
        device = self.loaded.device
        rounds = 1 if device.emulated else -(-LAUNCHES_PER_SAMPLE // len(passes))

        def sample(clock: Stopwatch) -> None:
            self.loaded.poison()
            with clock.running():
                _launch(passes * rounds)
            clock.seconds /= rounds

        return measure(device, self.repeats, sample, self.sampling_seconds)


def _launch(passes: Passes) -> None:
    for launch in passes:
        launch()
