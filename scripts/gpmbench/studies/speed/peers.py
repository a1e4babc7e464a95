"""The libraries that some cells need, and that the pipeline does not depend on."""

from importlib import import_module
from pathlib import Path
from typing import Any

from gpmbench.core.errors import Unavailable
from libgpm import Device, Pool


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


def device_name(device: Device) -> str:
    """As PyTorch calls it."""
    return "cpu" if device.emulated else "cuda"


def directory_of(pool: Pool) -> Path:
    """Where a peer writes its files."""
    if not pool.path.is_dir():
        raise Unavailable("It writes files, and the pool is a device.")
    return pool.path
