"""A small task runtime, and the study of its schedulers. docs/gpmbench/scheduling.md explains."""
