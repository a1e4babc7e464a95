"""The keys of config.yaml that every study may read, and the types of a study's own."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
)

from gpmbench.core.errors import UserError, require_utf8, suggest
from gpmbench.core.results import Backend
from gpmbench.harness.modes import mode_names
from gpmbench.harness.workload import Sizes, find_workload

Scale = Literal["smoke", "small", "standard", "paper"]
AUTO, ALL = "auto", "all"
CHECK_FILES = "check files"
"""The context of a validation that looks at the file system. Others only parse."""


def all_modes() -> list[str]:
    """What `modes=all` stands for."""
    return [*mode_names(), "cpu"]


def split_names(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _path(value: Any) -> Any:
    """The shell leaves ~ alone after =."""
    return os.path.expanduser(str(value)) if isinstance(value, str | int | float) else value  # noqa: PTH111


def _paths(value: Any) -> Any:
    return value if isinstance(value, list) else str(value).split(",")


def existing(path: Path) -> Path:
    """Its real name. Raises `ValueError` with the cause unless it is a file or a directory."""
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise ValueError(str(error.strerror).lower()) from None
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise ValueError("it is neither a regular file nor a directory")
    require_utf8(str(path.resolve()))
    return path.resolve()


def _input(path: Path, info: ValidationInfo) -> Path:
    return existing(path) if info.context == CHECK_FILES else path


Names = Annotated[list[str], BeforeValidator(split_names), Field(min_length=1)]
"""A list, or words with commas between them."""
Location = Annotated[Path, BeforeValidator(_path)]
Input = Annotated[Location, AfterValidator(_input)]
"""A file or directory that must exist."""
Inputs = Annotated[list[Input], BeforeValidator(_paths)]


class Section(BaseModel):
    """Some of the keys of config.yaml. A run's settings are an instance of every section."""


S = TypeVar("S", bound=Section)


class Settings(Section):
    backend: Backend
    scale: Scale
    # These three are as the user gave them. `Plan.storage` has what they are on this machine.
    pool: Location
    file_pool: Location | None
    disk: Location | None
    out: Location
    workload_dirs: Inputs
    mode_dirs: Inputs = []
    workloads: Names
    modes: Names
    ddio: Literal["leave", "switch"]
    repeats: int = Field(ge=1, le=1000)
    sampling_seconds: float = Field(ge=0, le=1e6)
    seed: int = Field(ge=0, lt=1 << 64)
    time_limit: float = Field(gt=0, le=1e8)
    replay: Input | None
    save_output: bool
    sizes: dict[str, dict[Scale, dict[str, Any]]]

    def section(self, model: type[S]) -> S:
        """The same settings, with the type that has a study's own keys."""
        assert isinstance(self, model), f"no STUDY has {model.__name__} as its settings"
        return self

    def sizes_of(self, workload: str, scale: Scale | None = None) -> Sizes:
        scale = scale or self.scale
        try:
            schema = find_workload(workload).sizes_schema
        except ModuleNotFoundError as error:
            if not str(error.name).startswith("gpmbench.workloads."):
                raise
            raise UserError(
                f"`sizes` names {workload}, but gpmbench.workloads has no such module.\n"
                "Correct the name, or add the module."
            ) from None
        try:
            return schema(**self.sizes[workload].get(scale, {}))
        except ValidationError as error:
            raise explain(error, schema.model_fields, f"sizes.{workload}.{scale}.") from None

    def options_of(self, workload: str) -> dict[str, Any]:
        keys = set(find_workload(workload).settings)
        return self.model_dump(mode="json", include=keys, exclude_none=True)


def explain(error: ValidationError, fields: Iterable[str], prefix: str = "") -> UserError:
    first = error.errors()[0]
    parts = [str(part) for part in first["loc"] if "[" not in str(part)]
    key = prefix + ".".join(parts)
    if first["type"] == "extra_forbidden":
        return UserError(f"There is no setting {key}.{suggest(parts[-1], fields)}")
    if first["type"] == "missing":
        return UserError(f"The setting {key} is missing. Add it to config.yaml.")
    cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if key in ("backend", "scale"):
        choices = get_args(Backend if key == "backend" else Scale)
        cause = f"it should be one of {', '.join((AUTO, *choices))}"
    way_out = "config.yaml explains each setting."
    if first["type"] == "path_type":
        way_out = "Give a path. One that --config would read as YAML can start with ./ instead."
    elif first["type"] == "value_error" and not prefix:
        way_out = f"Correct the path, or leave {key} unset."
    return UserError(f"{key}={first['input']} cannot be used: {cause}.\n{way_out}")
