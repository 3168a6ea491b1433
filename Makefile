PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup train test gpu-report lint

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 12) and "Python 3.12 or newer is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

# A later --task replaces this one. With --resume, --init or --config the run names its own.
TASK = $(if $(filter --resume% --init% --config%,$(ARGS)),,--task Shappy-Stairs-Blind-v0)

train: setup
	$(BIN)/python scripts/train.py $(TASK) $(ARGS)

test: setup
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

# On a GPU: check, the GPU's tests, the benchmark and a short training run, in one report.
gpu-report: setup
	$(BIN)/python tests/gpu_report.py $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
