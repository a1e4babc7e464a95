"""The study's keys in config.yaml."""

from gpmbench.harness.settings import Input, Section


class SchedulingSettings(Section):
    scheduling_graph: Input | None
