# `make TARGET` sets up .venv if needed and runs `snakemake TARGET`.
# Settings go in CONFIG: make figure9 CONFIG="scale=small workloads=kvs,bfs"

PYTHON ?= python3
VENV := .venv
GPU := $(wildcard /dev/nvidiactl /dev/dxg)
PIP := $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
READY := $(VENV)/.ready $(if $(GPU),$(VENV)/.ready-cuda)
PYTEST := $(VENV)/bin/python -m pytest --numprocesses=3 --dist=loadgroup --no-loadscope-reorder
NVCC := $(or $(shell command -v nvcc),$(or $(CUDA_HOME),/usr/local/cuda)/bin/nvcc)

.DEFAULT_GOAL := figure9
.PHONY: setup test test-slow test-all figures lint always
.SUFFIXES:

setup: $(READY)

test: $(READY)
	$(PYTEST) -m 'not slow'

test-slow: $(READY)
	$(PYTEST) -m 'slow and not long'

test-all: $(READY)
	$(PYTEST)

figures: $(READY)
	PYTHONPATH=tests $(VENV)/bin/python -m docs.figures

lint: $(VENV)/.ready-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/python -m mypy
	PYTHONPATH=scripts $(VENV)/bin/lint-imports --no-cache
	PATH="$$PWD/$(VENV)/bin:$$PATH" python -m snakefmt --check Snakefile rules
	find cuda scripts examples tests -name '*.cu' -o -name '*.cuh' -o -name '*.[ch]pp' \
		| xargs $(VENV)/bin/clang-format --dry-run --Werror

$(VENV)/.ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit( \
		"Python 3.11 or later is needed. Name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(PIP) -e '.[test]'
	@touch $@

# PyCUDA builds from source. Its defaults want cuRAND and a development link to the driver, and take
# the directory above nvcc for the toolkit, which is wrong for a link or a wrapper.
CUDA_INCLUDE = $(shell $(NVCC) --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/.* INCLUDES="-I\([^"]*\)".*/\1/p')
DRIVER = $(dir $(shell /sbin/ldconfig -p | sed -n 's/.*libcuda.so.1 .*64.* => //p' | head -1))
PYCUDA_OPTIONS := --conf:CUDA_ENABLE_CURAND=False --conf:CUDADRV_LIBNAME=[\':libcuda.so.1\']

# Without PyCUDA the emulator still works, and a run on the GPU says what is missing.
$(VENV)/.ready-cuda: $(VENV)/.ready
	@test -x $(NVCC) && echo "Building PyCUDA, which takes a few minutes." \
		&& CPATH="$(CUDA_INCLUDE):$$CPATH" LIBRARY_PATH="$(DRIVER):$$LIBRARY_PATH" \
		$(PIP) pycuda --config-settings="--global-option=$(PYCUDA_OPTIONS)" && touch $@ \
		|| echo "PyCUDA was not built. It needs Python's headers and the CUDA toolkit, on PATH" \
		"or in CUDA_HOME. Until then, use CONFIG=backend=emulated."

$(VENV)/.ready-lint: $(VENV)/.ready
	$(PIP) -e '.[lint]'
	@touch $@

# The original artifact's names. Its out_figure9 and the like are targets of the workflow.
.PHONY: figure_1 figure_9 figure_10 figure_11a table_5
figure_1: figure1
figure_9: figure9
figure_10: figure10
figure_11a: figure11a
table_5: table5

Makefile pyproject.toml constraints.txt always: ;

%: $(READY) always
	@$(VENV)/bin/python -m gpmbench $@ $(if $(CONFIG),--config $(CONFIG))
