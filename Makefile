PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test lint benchmarks

run: $(INSTALLED)
	$(BIN)/driftarm serve

test: $(INSTALLED)
	$(BIN)/pytest -n 2 -q

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmarks: $(INSTALLED)
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks.regret --plot docs/images/regret.png
	$(BIN)/python -m benchmarks.robustness
	$(BIN)/python -m benchmarks.cost
	$(BIN)/python -m benchmarks.estimate --plot docs/images/estimate.png
	$(BIN)/python -m benchmarks.theory --plot docs/images/theory.png

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
