"""The measurements. Each ends by restoring its last save, and checking every tensor."""

import gc
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any

from gpmbench.core.child import Child
from gpmbench.core.errors import Unavailable, UserError, WrongAnswer
from gpmbench.core.results import Timing
from gpmbench.core.timing import summarise
from gpmbench.harness.trial import Outcome
from gpmbench.studies.speed.peers import device_name, imported
from gpmbench.studies.speed.training.jobs import (
    GPT2,
    SHAPES,
    Gpt2,
    Job,
    ManyTensors,
    Perceptron,
)
from gpmbench.studies.speed.training.methods import (
    BLOCKING,
    DCP,
    METHODS,
    OVERLAP,
    PEERS,
    SNAPSHOT,
    Method,
)
from libgpm import Device, Pool

READS_LOSS, COPY = "reading the loss", "copy"
"""Phases of a loop: overlap where the CPU waits for the GPU at every step; one blocking save."""
_BLOCK = (BLOCKING, "torch.save", "safetensors")
_STEPS = 4
"""The fewest in a sample of LibGPM's, since the CPU runs up to a step ahead of the GPU."""


@dataclass(frozen=True)
class Setup:
    """It has not started CUDA, so a child of its process can."""

    binding: Path
    pool_path: Path
    scale: str
    size: int
    """Of the perceptron's state."""
    seed: int
    repeats: int

    @property
    def pool(self) -> Pool:
        return Pool(Device(self.binding), self.pool_path)

    @property
    def device(self) -> str:
        return device_name(Device(self.binding))

    def gpt2(self, seed: int = 0) -> Job:
        shape = SHAPES[self.scale]
        if not seed and self.pool.free_bytes < (need := 2.1 * shape.state_bytes):
            raise Unavailable(f"It needs {need / 1e9:.3g} GB in the pool. Use a smaller scale.")
        torch = imported("torch")
        if self.device == "cuda" and torch.cuda.is_available():
            free, need = torch.cuda.mem_get_info()[0], 8 * shape.state_bytes
            if free < need:
                raise Unavailable(f"It needs {need / 1e9:.3g} GB on the GPU. Use a smaller scale.")
        return Gpt2(self.device, self.seed + seed, shape)


def _seconds(job: Job, work: Callable[[], object]) -> float:
    job.wait()
    began = perf_counter()
    work()
    job.wait()
    return perf_counter() - began


def _outcome(job: Job, timing: Timing, phases: dict[str, Timing], **details: Any) -> Outcome:
    used = f"PyTorch {job.torch.__version__}"
    return Outcome(
        timing, None, job.size, "bytes", phases=phases, implementation=used, details=details
    )


def _check(name: str, method: Method, spoil: Callable[[], object]) -> None:
    saved = method.job.fingerprint()
    method.land()
    spoil()
    method.restore()
    if method.job.fingerprint() != saved:
        raise WrongAnswer(f"{name} did not give back the state of its last save")
    method.close()
    method.delete()


def _step_time(method: Method, interval: int, least: int, repeats: int, reads: bool) -> Timing:
    """With a save after every `interval` steps, or none if that is 0. Each sample follows the last
    without a pause, so it pays for a save that is still under way."""
    steps = max(interval, least)

    def period() -> None:
        for step in range(1, steps + 1):
            loss = method.step()
            if reads:
                loss.item()
            if interval and step % interval == 0:
                method.save()

    return summarise([_seconds(method.job, period) / steps for _ in range(1 + repeats)][1:])


def _gpu_bytes(job: Job) -> tuple[int, int]:
    """What PyTorch's allocator has handed out, and what the driver holds apart from that."""
    cuda = job.torch.cuda
    if job.device != "cuda":
        return 0, 0
    free, total = cuda.mem_get_info()
    return cuda.memory_allocated(), total - free - cuda.memory_reserved()


def _loop(setup: Setup, job: Job, names: list[str], intervals: tuple[int, ...]) -> Outcome:
    """The timing is of a step with no saves, and each phase `METHOD/INTERVAL` of one with them."""
    plain, repeats = Method(job, setup.pool), setup.repeats
    intervals = intervals[:2] if job.device == "cpu" else intervals
    alone = _step_time(plain, 0, 2 * _STEPS, repeats, reads=False)
    phases, details = {}, {}
    if OVERLAP in names:
        phases[f"{READS_LOSS}, no saves"] = _step_time(plain, 0, _STEPS, repeats, reads=True)
    for name in names:
        job.wait()
        before, method = _gpu_bytes(job), METHODS[name](job, setup.pool)
        least = _STEPS if name.startswith("libgpm") else 1
        if name not in _BLOCK:  # its first save may start a process, which no sample is to pay for
            method.step()
            method.save()
            method.land()
        # What a blocking save of GPT-2 costs at one interval, it costs at any.
        for interval in intervals[:1] if name in _BLOCK and isinstance(job, Gpt2) else intervals:
            phases[f"{name}/{interval}"] = _step_time(method, interval, least, repeats, reads=False)
        if name == BLOCKING:
            phases[COPY] = summarise([_seconds(job, method.save) for _ in range(repeats)])
        if name == OVERLAP:
            phases[READS_LOSS] = _step_time(method, 1, _STEPS, repeats, reads=True)
            method.step()
            method.save()  # any snapshot is held just now
            details["gpu_bytes"] = max(sum(_gpu_bytes(job)) - sum(before), 0)
        _check(name, method, method.step)
        del method
    return _outcome(job, alone, phases, **details)


def slowdown(setup: Setup) -> Outcome:
    names = [OVERLAP, SNAPSHOT, BLOCKING, DCP, "torch.save"]
    return _loop(setup, Perceptron(setup.device, setup.seed, setup.size), names, (1, 4, 16, 64))


def training(setup: Setup, names: list[str]) -> Outcome:
    return _loop(setup, setup.gpt2(), names, (1, 4, 16))


def _each_peer(setup: Setup, measure: Callable[[Setup, str], Outcome]) -> Outcome:
    """Each one's timing is the phase with its name, and its phases are `NAME/PHASE`."""
    _import_all()
    outcomes = {name: _in_new_process(partial(measure, setup, name)) for name in _installed_peers()}
    phases = {name: outcome.timing for name, outcome in outcomes.items()}
    for name, outcome in outcomes.items():
        phases |= {f"{name}/{phase}": timing for phase, timing in outcome.phases.items()}
    return replace(outcomes[DCP], phases=phases)  # type: ignore[no-any-return]


def _installed_peers() -> list[str]:
    has_meta_s = find_spec("torch_checkpointing") is not None
    return [name for name in PEERS.values() if name != "torch-checkpointing" or has_meta_s]


def many_tensors(setup: Setup, name: str) -> Outcome:
    """From the call until the program may change its tensors."""
    job = ManyTensors(setup.device, setup.seed, 200 if setup.scale == "smoke" else 20_000)
    # By default a writing process is sent an open file for each tensor, and may not have so many.
    imported("torch.multiprocessing").set_sharing_strategy("file_system")
    method, samples = METHODS[name](job, setup.pool), []
    first = 2 if name == SNAPSHOT else 1  # so many saves make LibGPM's slots, or a peer's buffers

    def save() -> None:
        method.save()
        with method.guard():
            pass

    for _ in range(first + setup.repeats):
        job.replace_one()
        method.land()
        samples.append(_seconds(job, save))
    _check(name, method, job.replace_one)
    return _outcome(job, summarise(samples[first:]), {})


def _import_all() -> None:
    """Before any fork, so that no sample pays for it."""
    for module in ("torch", "torch._dynamo", "torch.distributed.checkpoint", "safetensors.torch"):
        imported(module)
    if find_spec("transformers"):
        imported(GPT2)
    if find_spec("torch_checkpointing"):
        imported("torch_checkpointing")


def _in_new_process(work: Callable[[], Any]) -> Any:
    """It ends with this one, which has the time limit."""

    def caught() -> Any:
        try:
            return work()
        except (Unavailable, UserError, WrongAnswer) as error:
            return error

    if isinstance(answer := Child(caught, math.inf).result(), Exception):
        raise answer
    return answer


def restart(setup: Setup, name: str) -> Outcome:
    """The timing is of opening and restoring, and the phase `first_save` of opening and saving.
    Each is in a new process, which has imported its modules, started CUDA and built its model."""
    _import_all()

    def opened(job: Job, call: str) -> tuple[float, Method]:
        job.wait()
        began = perf_counter()
        getattr(method := METHODS[name](job, setup.pool, asynchronous=False), call)()
        job.wait()
        seconds = perf_counter() - began
        method.close()
        return seconds, method

    def first_save() -> tuple[float, list[int], Outcome]:
        (job := setup.gpt2()).step_at_random()
        seconds = opened(job, "save")[0]
        return seconds, job.fingerprint(), _outcome(job, summarise([seconds]), {})

    def cold_restore(saved: list[int], is_full: bool, deletes: bool) -> float:
        job = setup.gpt2(seed=1)
        ballast = _fill_gpu(job) if is_full else []
        seconds, method = opened(job, "restore")
        ballast.clear()
        if job.fingerprint() != saved:
            raise WrongAnswer(f"{name} did not give back the state that it saved")
        if deletes:
            method.delete()
        return seconds

    samples: dict[str, list[float]] = {"first_save": [], "full_gpu": [], "restore": []}
    for _ in range(setup.repeats):
        seconds, saved, outcome = _in_new_process(first_save)
        samples["first_save"].append(seconds)
        if name == BLOCKING:
            samples["full_gpu"].append(_in_new_process(partial(cold_restore, saved, True, False)))
        samples["restore"].append(_in_new_process(partial(cold_restore, saved, False, True)))
    timings = {phase: summarise(seconds) for phase, seconds in samples.items() if seconds}
    return replace(outcome, timing=timings.pop("restore"), phases=timings)  # type: ignore[no-any-return]


def _fill_gpu(job: Job) -> list[Any]:
    """Leaves room for the optimiser's state in PyTorch's cache, and almost none besides."""
    if job.device != "cuda":
        return []
    job.give_optimizer_its_state()
    job.optimizer.state.clear()
    gc.collect()
    size = job.torch.cuda.mem_get_info()[0] - (192 << 20)
    return [job.torch.empty(size, dtype=job.torch.uint8, device="cuda")]


TRAINING: dict[str, Callable[[Setup], Outcome]] = {
    "slowdown": slowdown,
    "training": partial(training, names=[OVERLAP, SNAPSHOT, BLOCKING]),
    "training_peers": lambda setup: training(setup, _installed_peers()),
    "restart": partial(restart, name=BLOCKING),
    "restart_peers": partial(_each_peer, measure=restart),
    "many_tensors": partial(many_tensors, name=SNAPSHOT),
    "many_tensors_peers": partial(_each_peer, measure=many_tensors),
}
