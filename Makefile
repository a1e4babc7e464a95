# `make TARGET` sets up .venv if needed and runs `snakemake TARGET`.
# Settings go in CONFIG: make figure9 CONFIG="scale=small workloads=kvs,bfs"

PYTHON ?= python3
VENV := .venv
GPU := $(wildcard /dev/nvidiactl /dev/dxg)
PIP := $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
READY := $(VENV)/.ready $(if $(GPU),$(VENV)/.ready-cuda)
export PATH := $(PATH):$(or $(CUDA_HOME),/usr/local/cuda)/bin

.DEFAULT_GOAL := figure9
.PHONY: setup test lint always
.SUFFIXES:

setup: $(READY)

test: $(READY)
	$(VENV)/bin/python -m pytest

lint: $(VENV)/.ready-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	PATH="$(CURDIR)/$(VENV)/bin:$$PATH" snakefmt --check Snakefile rules
	find cuda tests -name '*.cu' -o -name '*.cuh' -o -name '*.[ch]pp' \
		| xargs $(VENV)/bin/clang-format --dry-run --Werror

$(VENV)/.ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit( \
		"Python 3.11 or later is needed. Name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(PIP) -e '.[test]'
	@touch $@

# Without PyCUDA the emulator still works, and a run on the GPU says what is missing.
$(VENV)/.ready-cuda: $(VENV)/.ready
	@$(PIP) pycuda && touch $@ || echo "PyCUDA did not build. It needs the CUDA toolkit, with" \
		"nvcc on PATH. Until then, use CONFIG=backend=emulated."

$(VENV)/.ready-lint: $(VENV)/.ready
	$(PIP) -e '.[lint]'
	@touch $@

Makefile pyproject.toml constraints.txt always: ;

%: $(READY) always
	@$(VENV)/bin/snakemake $@ $(if $(CONFIG),--config $(CONFIG))
