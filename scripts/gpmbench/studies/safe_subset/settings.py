"""The study's keys in config.yaml."""

from gpmbench.harness.settings import Input, Section


class SafeSubsetSettings(Section):
    safe_subset_kernels: Input | None
