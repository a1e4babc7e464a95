"""Facts about the GPU that need no context on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pynvml

from gpmbench.errors import UserError


@contextmanager
def nvml() -> Iterator[Any]:
    try:
        pynvml.nvmlInit()
        yield pynvml
        pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        raise UserError(
            f"NVIDIA's management library failed: {error}.\n"
            "Check that `nvidia-smi` works, or use backend=emulated."
        ) from error
