"""A subset of Python whose kernels can be checked, compiled to CUDA, and resumed with no log."""
