PYTHON ?= python3
BIN := .venv/bin
# Python byte-compiles what it imports, which is a small part of what is installed. uv is quicker still.
INSTALL := $(if $(shell command -v uv),uv pip install --python $(BIN)/python,$(BIN)/pip install --no-compile)
RUNTIME := .venv/installed-runtime
INSTALLED := .venv/installed
BENCH := .venv/installed-bench
CONTRACT := tests/both tests/service
LOWEST := .venv-lowest
# The join, the service's main routes and the maths. They play no long run, and start no browser.
QUICK := tests/both/test_join.py tests/both/test_join_model.py tests/both/test_rewards.py \
	$(addprefix tests/policies/,join maths offers storage local/test_bandit.py model/test_model.py model/test_keys.py) \
	$(addprefix tests/service/,bandits/test_managing.py bandits/test_patch.py http/test_http.py join/test_lookup.py \
	learning/test_learner.py log migrations/test_samples.py)
# Between them, these use every dependency.
SAMPLE := tests/service/client/test_client.py tests/policies/local/test_bandit.py tests/policies/storage/test_storage.py \
	tests/service/http/test_http.py tests/service/runtime/test_metrics.py tests/service/dashboard/test_bandit_page.py \
	tests/service/cli/test_version.py tests/service/cli/test_export.py tests/service/cli/test_simulate.py::test_a_table_and_a_plot

.PHONY: run demo quick test test-languages test-lowest lint test-redis chaos upgrade-test fuzz loadtest benchmarks

run: $(RUNTIME)
	$(BIN)/driftarm serve

demo: $(RUNTIME)
	$(BIN)/driftarm demo

quick: $(INSTALLED)
	$(BIN)/python -m driftarm_policies.local.warm_up
	$(BIN)/pytest -n 2 -q $(QUICK)

test: $(INSTALLED)
	$(BIN)/python -m driftarm_policies.local.warm_up
	$(BIN)/pytest -n 2 -q

# The Java and Go of docs/guides/languages.md. It needs a JDK, and Gson on the CLASSPATH.
test-languages: export CLASSPATH ?= /usr/share/java/gson.jar
test-languages: $(INSTALLED) .venv/go
	PATH="$(CURDIR)/.venv/go/bin:$$PATH" TEST_LANGUAGES="java go" $(BIN)/pytest -q tests/service/languages/test_guide.py

# A sample of the tests, on the lowest versions that pyproject.toml allows. The test tools are the newest.
# Old releases call what their own newest dependencies have deprecated, so those warnings are not errors here.
test-lowest: export NUMBA_CACHE_DIR := $(CURDIR)/$(LOWEST)/numba
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		--requirements pyproject.toml --extra plot
	$(LOWEST)/bin/uv pip install --python $(LOWEST) --editable . \
		hypothesis playwright pytest pytest-timeout trustme vowpalwabbit
	$(LOWEST)/bin/python -m driftarm_policies.local.warm_up
	$(LOWEST)/bin/pytest -q -W ignore::DeprecationWarning $(SAMPLE)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The service's tests on a three-node cluster with partitions, and on the redis-server in your PATH.
test-redis: $(INSTALLED)
	TEST_CLUSTER=1 TEST_PARTITIONS=4 $(BIN)/pytest -n 2 -q $(CONTRACT)
	TEST_REDIS_SERVER=$(or $(shell command -v redis-server),redis-server) $(BIN)/pytest -n 2 -q $(CONTRACT)

chaos: $(INSTALLED)
	$(BIN)/python -m chaos.run

# What each earlier release stores, opened by this code. It needs the git history.
upgrade-test: $(INSTALLED)
	$(BIN)/python -m chaos.upgrade

fuzz: $(INSTALLED)
	TEST_FUZZ_EXAMPLES=300 $(BIN)/pytest -qs tests/service/http/test_openapi.py

# It needs Linux, two cores and wrk.
loadtest: $(BENCH)
	$(BIN)/python -m loadtest.scenarios
	$(BIN)/python -m loadtest.speed
	$(BIN)/python -m loadtest.costs
	$(BIN)/python -m loadtest.learner
	$(BIN)/python -m loadtest.partitions
	$(BIN)/python -m loadtest.overload
	$(BIN)/python -m loadtest.dashboard
	$(BIN)/python -m loadtest.footprint
	$(BIN)/python -m loadtest.catalogue
	$(BIN)/python -m loadtest.slots
	$(BIN)/python -m loadtest.limits

benchmarks: $(BENCH)
	$(BIN)/python -m benchmarks.regret
	$(BIN)/python -m benchmarks.regret still rotate jumps fixed_jumps --plot docs/images/regret.png
	$(BIN)/python -m benchmarks.production --retime
	$(BIN)/python -m benchmarks.ablation
	$(BIN)/python -m benchmarks.sensitivity
	$(BIN)/python -m benchmarks.batches
	$(BIN)/python -m benchmarks.delays
	$(BIN)/python -m benchmarks.budgets
	$(BIN)/python -m benchmarks.robustness
	$(BIN)/python -m benchmarks.rollout
	$(BIN)/python -m benchmarks.slots
	$(BIN)/python -m benchmarks.cost
	$(BIN)/python -m benchmarks.estimate --plot docs/images/estimate.png
	$(BIN)/python -m benchmarks.coverage
	$(BIN)/python -m benchmarks.theory --plot docs/images/theory.png

$(RUNTIME): pyproject.toml
	@echo "Making a virtual environment in .venv."
	@$(PYTHON) -m venv .venv
	@echo "Installing driftarm and its dependencies."
	@$(INSTALL) --quiet --editable .
	@touch $@

$(INSTALLED): $(RUNTIME)
	@echo "Installing the tools for tests and lint."
	@$(INSTALL) --quiet --editable '.[dev]'
	@touch $@

$(BENCH): $(INSTALLED)
	@echo "Installing the tools for benchmarks."
	@$(INSTALL) --quiet --editable '.[bench]'
	@touch $@

# Programs from conda-forge. It leaves by os._exit, since rattler can crash once its work is done.
FETCH := import asyncio, os, sys, rattler; \
	machine = rattler.VirtualPackage.detect(); \
	records = asyncio.run(rattler.solve(["conda-forge"], sys.argv[2:], virtual_packages=machine)); \
	asyncio.run(rattler.install(records, sys.argv[1], show_progress=False)); os._exit(0)
.venv/tools: PACKAGES := caddy kustomize docker-compose
.venv/go: PACKAGES := go-nocgo
.venv/tools .venv/go: $(INSTALLED)
	@echo "Installing $(PACKAGES)."
	@$(BIN)/python -c '$(FETCH)' $@ $(PACKAGES)
	@touch $@
