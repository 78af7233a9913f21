PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: api demo test test-slow lint

demo: $(VENV)/installed
	$(BIN)/neuroevo -m experiment=demo

test: $(VENV)/installed
	$(BIN)/pytest -m "not slow" -n auto --dist worksteal

# Needs the system packages that .ci/run installs.
test-slow: $(VENV)/installed-launchers
	$(BIN)/pytest -m slow -rs

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

api: $(VENV)/installed
	$(BIN)/python docs/write_api.py

$(VENV)/installed: pyproject.toml .ci/constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint .ci/constraints.txt --editable ".[dev,bbob,casadi,control,fmu]"
	touch $@

$(VENV)/installed-launchers: $(VENV)/installed
	$(BIN)/pip install --quiet --constraint .ci/constraints.txt --editable ".[optuna,ray,slurm]"
	touch $@
