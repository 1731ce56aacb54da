PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# With a driver, CuPy gets the CUDA libraries too. Without, the tests need only CuPy and NVRTC.
HAS_DRIVER := $(shell $(PYTHON) -c "import ctypes; ctypes.CDLL('libcuda.so.1')" 2>/dev/null && echo yes)
KIND := $(if $(HAS_DRIVER),gpu,host)
LIBRARIES := $(if $(HAS_DRIVER),"cupy-cuda12x[ctk]")

.PHONY: demo test test-interop lint format bench qualify clean

demo: $(VENV)/.run-$(KIND)
	$(BIN)/gpu-sip demo

# The later runs reach what the first cannot: staging without cp.async, and small shared memory.
test: lint
	$(BIN)/python -m pytest -n 2 $(PYTEST_ARGS)
	$(BIN)/python -m pytest -n 2 --virtual-arch 75 -m gpu tests/contract
	$(BIN)/python -m pytest -n 2 --virtual-arch 120 -m gpu tests/contract

test-interop: $(VENV)/.interop-$(KIND)
	$(BIN)/python -m pytest -n 2 tests/interop $(PYTEST_ARGS)

lint: $(VENV)/.develop-$(KIND)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror cuda_src/*
	$(BIN)/mypy

format: $(VENV)/.develop-$(KIND)
	$(BIN)/ruff format .
	$(BIN)/clang-format -i cuda_src/*

bench: $(VENV)/.develop-$(KIND)
	$(BIN)/python -m bench $(BENCH_ARGS)

qualify: $(VENV)/.develop-$(KIND)
	$(BIN)/python -m bench.qualify qualification

clean:
	rm -rf $(VENV) dist .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run-$(KIND): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e "$(if $(HAS_DRIVER),.[cuda12],.)" $(LIBRARIES)
	touch $@

$(VENV)/.develop-$(KIND): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[cuda12,test,lint]" $(LIBRARIES)
	touch $@

$(VENV)/.interop-$(KIND): $(VENV)/.develop-$(KIND)
	$(BIN)/python -m pip install --quiet -e ".[interop]"
	touch $@
