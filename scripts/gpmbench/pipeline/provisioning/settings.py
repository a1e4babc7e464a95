"""The settings of the provisioning targets. config.yaml explains them."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ByteSize, Field

from gpmbench.harness.settings import Section, split_names


class PmemSettings(Section, coerce_numbers_to_str=True):
    pmem_layout: Literal["devdax", "fsdax"] = "devdax"
    pmem_goal: Literal["interleaved", "keep"] = "interleaved"
    pmem_regions: Annotated[list[str], BeforeValidator(split_names)] = []
    pmem_size: Annotated[ByteSize, Field(gt=0)] | None = None
    pmem_mount: Path = Path("/mnt/gpmbench")
    pmem_user: str | None = None
    pmem_confirm: str | None = None
