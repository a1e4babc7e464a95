"""Saving what an optimiser owns from where it lies, while forward and backward run."""

import sys
from typing import Any

from libgpm._arrays import is_torch
from libgpm.checkpoint import _sharded
from libgpm.checkpoint._process import Task
from libgpm.errors import Code, GpmError


class Overlap:
    """An optimiser's next `step` waits until the last save has read its tensors."""

    def __init__(self, given: Any) -> None:
        several = isinstance(given, list | tuple)
        self._optimizers = [_innermost(one) for one in (given if several else [given])]
        self.reading: Task | None = None
        self._stepped: set[int] = set()
        """The optimisers whose hook has run since the last save."""
        self._ever_stepped: set[int] = set()
        self._captured: set[int] = set()
        self._hooks = [one.register_step_pre_hook(self._before_step) for one in self._optimizers]

    def _before_step(self, optimizer: Any, *_: Any) -> None:
        cuda = sys.modules["torch"].cuda
        if cuda.is_initialized() and cuda.is_current_stream_capturing():
            self._captured.add(id(optimizer))
        self._stepped.add(id(optimizer))
        self._ever_stepped.add(id(optimizer))
        if self.reading:
            self.reading.join()

    def _will_wait(self, optimizer: Any) -> bool:
        """A step that is replayed from a CUDA graph runs no hook. One that a gradient scaler has
        skipped ran none either, but the next will."""
        if id(optimizer) in self._captured:
            return False
        may_be_captured = any(group.get("capturable") for group in optimizer.param_groups)
        return id(optimizer) in (self._stepped if may_be_captured else self._ever_stepped)

    def steady_addresses(self) -> list[int]:
        """Of the tensors that stay as they are until the coming save has read them."""
        tensors = []
        for optimizer in filter(self._will_wait, self._optimizers):
            for group in optimizer.param_groups:
                tensors += group["params"]
            for state in optimizer.state.values():
                tensors += state.values() if isinstance(state, dict) else ()
        self._stepped.clear()
        return [
            (_sharded.local_part(tensor) if _sharded.is_sharded(tensor) else tensor).data_ptr()
            for tensor in tensors
            if is_torch(tensor) and tensor.is_cuda and not tensor.is_sparse
        ]

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()


def _innermost(optimizer: Any) -> Any:
    """Accelerate and Lightning wrap an optimiser in one that only passes its steps on."""
    while (inner := getattr(optimizer, "optimizer", None)) is not None and inner is not optimizer:
        optimizer = inner
    if not hasattr(optimizer, "register_step_pre_hook"):
        raise GpmError(
            Code.INVALID_ARGUMENT,
            f"overlap= takes one or more PyTorch optimisers, not a {type(optimizer).__name__}.",
        )
    return optimizer
