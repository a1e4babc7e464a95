"""The study's keys in config.yaml."""

from pydantic import ByteSize, Field

from gpmbench.harness.settings import Input, Section


class LobpcgSettings(Section):
    lobpcg_matrix: Input | None
    lobpcg_count: int = Field(ge=1, le=124)
    lobpcg_budget: ByteSize | None
    lobpcg_iterations: int = Field(ge=1, le=10**9)
