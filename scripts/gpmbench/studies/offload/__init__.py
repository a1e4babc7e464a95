"""The study of choosing the CPU or the GPU task by task. docs/gpmbench/offload.md explains."""
