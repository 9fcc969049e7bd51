PYTHON ?= python3
BIN := .venv/bin
LOWEST := build/lowest
NEWEST := build/newest

.PHONY: demo test lint dist test-install test-lowest test-newest test-slurm

demo: .venv/installed
	$(BIN)/krigo demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

dist: .venv/installed-dev
	rm -rf dist
	$(BIN)/python -m build

test-install: dist
	PYTHON=$(PYTHON) bash .ci/install

# Old libraries call what their own dependencies have since deprecated. `test` still fails on ours.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) .ci/floors.py > $(LOWEST)/floors.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/floors.txt --editable ".[test]"
	$(LOWEST)/bin/pytest -q -n 2 -W ignore::DeprecationWarning

test-newest:
	micromamba create --quiet --yes --prefix $(abspath $(NEWEST)) --channel conda-forge python=3.15 pip
	$(NEWEST)/bin/pip install --quiet --editable ".[test]"
	$(NEWEST)/bin/pytest -q -n 2

test-slurm: .venv/installed-dev
	bash .ci/slurm $(BIN)/pytest -q tests/cluster

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
