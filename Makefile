PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Many tests wait on a device or a deadline, so two cores can keep four workers busy.
WORKERS ?= -n 4 --dist worksteal

# Tests and benchmarks start hundreds of processes, each of which would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: downloads toolchains run test test-quick lint test-toolchains test-wheel bench bench-engines docs lock

run: $(INSTALLED)
	$(BIN)/orch run --inventory inventory/lab.yaml

test: lint
	$(BIN)/pytest $(WORKERS)

test-quick: $(INSTALLED)
	$(BIN)/pytest $(WORKERS) -q -m "not slow"

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/shellcheck --shell=sh device_agents/*.sh playbooks/*.sh

# The tests have no network, so what they need comes first. It lasts from one run to the next.
downloads: $(INSTALLED)
	$(BIN)/python -m tests.lab.downloads

toolchains: $(INSTALLED)
	$(BIN)/python -m tests.models.environments

test-toolchains: toolchains
	$(BIN)/pytest -n 2 -m toolchain

test-wheel: $(INSTALLED)
	$(BIN)/python .ci/check_install.py

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.orchestration $(BENCH_FLAGS)

bench-engines: $(INSTALLED)
	$(BIN)/python -m benchmarks.engines $(BENCH_FLAGS)

docs: $(INSTALLED)
	$(BIN)/python docs/generate.py

# Keeps the pinned versions that still fit. `make lock LOCK_FLAGS=--upgrade` moves to the newest.
lock: | $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --extra farm --group dev --universal --python-version 3.10 \
		--custom-compile-command "make lock" --output-file requirements-dev.txt --quiet $(LOCK_FLAGS)

$(INSTALLED): pyproject.toml requirements-dev.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirements requirements-dev.txt --editable .
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements-dev.txt uv
