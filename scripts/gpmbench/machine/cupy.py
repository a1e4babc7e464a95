"""Whether CuPy, against which some studies compare, can run. It is not imported to find out."""

from importlib.metadata import distributions

from gpmbench.core.results import Backend

NO_CUPY = "It needs a GPU, and CuPy: pip install cupy-cuda13x, or cupy-cuda12x."
_NAMES = ("cupy", "cupy-cuda13x", "cupy-cuda12x")


def cupy_version(backend: Backend) -> str:
    """Empty where it cannot run. As a job's argument, it redoes the cell once CuPy is installed."""
    found = (one.version for name in _NAMES for one in distributions(name=name))
    return next(found, "") if backend == "cuda" else ""
