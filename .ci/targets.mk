# The Makefile's targets that need a checkout.
LOWEST := build/lowest
NEWEST := build/newest

.PHONY: test-install test-lowest test-newest test-slurm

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
