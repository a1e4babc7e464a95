"""The first card through CUDA's driver API, for checks that must run without PyCUDA or nvcc."""

from collections.abc import Callable
from typing import Any, Self
from uuid import UUID

import numpy as np
from cuda.bindings import driver
from numpy.typing import NDArray

from gpmbench.core.errors import UserError


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Returns the function's result, or a list if it has none or several."""
    try:
        status, *results = function(*arguments)
    except RuntimeError as error:
        cause = f"NVIDIA's driver cannot be loaded, or is older than CUDA 12 ({error})"
        raise UserError(cause) from error
    if status:
        raise UserError(f"{function.__name__} failed with {status.name}")
    return results[0] if len(results) == 1 else results


class Driver:
    """Whatever is allocated lasts until the process ends."""

    def __init__(self) -> None:
        call(driver.cuInit, 0)
        self._card = call(driver.cuDeviceGet, 0)

    def attach(self) -> Self:
        """Makes the primary context current, as all that concerns memory needs."""
        call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, self._card))
        return self

    def name(self) -> str:
        return self._text(driver.cuDeviceGetName)

    def pci_address(self) -> str:
        return self._text(driver.cuDeviceGetPCIBusId)

    def uuid(self) -> str:
        """As `nvidia-smi -L` prints it."""
        return f"GPU-{UUID(bytes=call(driver.cuDeviceGetUuid, self._card).bytes)}"

    def architecture(self) -> str:
        names = (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR"))
        parts = (getattr(driver.CUdevice_attribute, name) for name in names)
        return "sm_{}{}".format(*(call(driver.cuDeviceGetAttribute, p, self._card) for p in parts))

    def cuda_version(self) -> tuple[int, int]:
        """The newest CUDA that the driver supports."""
        return divmod(int(call(driver.cuDriverGetVersion)) // 10, 100)

    def memory(self) -> tuple[int, int]:
        """The free and the total bytes, with this context's own share taken."""
        return tuple(call(driver.cuMemGetInfo))

    def allocate(self, size: int) -> int:
        return int(call(driver.cuMemAlloc, max(size, 1)))

    def upload(self, values: NDArray[Any]) -> int:
        address = self.allocate(values.nbytes)
        call(driver.cuMemcpyHtoD, address, np.ascontiguousarray(values), values.nbytes)
        return address

    def download(self, address: int, into: NDArray[Any]) -> None:
        """Waits for the default stream first."""
        call(driver.cuMemcpyDtoH, into, address, into.nbytes)

    def try_pinning(self, address: int, size: int) -> None:
        """Pins host memory for kernels as the library does, and lets it go. Writes nothing."""
        call(driver.cuMemHostRegister, address, size, driver.CU_MEMHOSTREGISTER_DEVICEMAP)
        try:
            call(driver.cuMemHostGetDevicePointer, address, 0)
        finally:
            call(driver.cuMemHostUnregister, address)

    def _text(self, function: Callable[..., Any]) -> str:
        text: bytes = call(function, 256, self._card)
        return text.partition(b"\0")[0].decode(errors="replace")
