"""The study's keys in config.yaml."""

from pydantic import Field

from gpmbench.harness.settings import Section


class OffloadSettings(Section):
    offload_core_watts: float = Field(gt=0, le=1000)
