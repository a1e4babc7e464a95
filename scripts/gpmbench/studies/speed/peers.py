"""The libraries that some cells need, and that the pipeline does not depend on."""

from importlib import import_module
from typing import Any

from gpmbench.core.errors import Unavailable


def imported(module: str, package: str = "torch") -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise Unavailable(f"{package} is not installed: pip install {package}") from error


def torch_for(device: str) -> Any:
    torch = imported("torch")
    if device == "cuda" and not torch.cuda.is_available():
        raise Unavailable("This PyTorch cannot use the GPU: install a build of it with CUDA.")
    return torch
