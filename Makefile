# Needs only make and Python 3.11 or later. Choose the Python with: make PYTHON=python3.12 ...
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/uv pip install --python .venv
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

.PHONY: demo check test test-live lint setup local coverage bench reference test-oldest

demo: .venv/core $(if $(filter local/%,$(MODEL)),.venv/local)
	$(BIN)/python -m judgekit demo $(foreach model,$(MODEL),--model '$(model)')

check: lint
	$(PYTEST) -m 'not slow'

test: lint
	$(PYTEST)

# A few items of each kind of rubric, against MODEL. It spends about 30 calls.
test-live: .venv/dev $(if $(filter local/%,$(MODEL)),.venv/local)
	@test -n "$(MODEL)" || { echo "Name a model, as in: make test-live MODEL=openai/NAME" >&2; exit 2; }
	JUDGEKIT_LIVE_MODEL='$(MODEL)' JUDGEKIT_LIVE_URL='$(BASE_URL)' \
		$(BIN)/python -m pytest tests/judge/test_live.py --verbose --capture=no --tb=short

lint: .venv/dev
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

setup: .venv/dev

local: .venv/local

coverage: .venv/dev
	$(BIN)/python -m tests.benchmarks.coverage
	$(BIN)/python -m tests.benchmarks.calibrate 500
	$(BIN)/python -m tests.benchmarks.gate
	$(BIN)/python -m tests.benchmarks.recheck
	$(BIN)/python -m tests.benchmarks.queue
	$(BIN)/python -m tests.benchmarks.other_judges
	$(BIN)/python -m tests.benchmarks.plan
	$(BIN)/python -m tests.benchmarks.audit
	$(BIN)/python -m tests.benchmarks.estimate
	$(BIN)/python -m tests.benchmarks.systems
	$(BIN)/python -m tests.benchmarks.probe
	$(BIN)/python -m tests.benchmarks.effects
	$(BIN)/python -m tests.benchmarks.relabelling
	$(BIN)/python -m tests.memory.test_profile_coverage

reference: .venv/dev
	$(BIN)/python -m tests.release.reference
	$(BIN)/python -m tests.release.surface

bench: .venv/dev .venv/bench
	$(BIN)/python -m tests.benchmarks.runner
	$(BIN)/python -m tests.benchmarks.rounds
	$(BIN)/python -m tests.benchmarks.detect
	$(BIN)/python -m tests.benchmarks.retrieval
	$(BIN)/python -m tests.benchmarks.speed

# The tests with every direct dependency at its lower bound.
test-oldest: .venv/dev
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) .venv-oldest
	$(BIN)/uv pip install --quiet --python .venv-oldest --resolution lowest-direct --editable '.[dev]'
	$(subst .venv,.venv-oldest,$(BIN))/python -m pytest

# pip installs only uv, which installs the rest several times as fast.
.venv/uv:
	@test -n "$(PYTHON)" || { echo "judgekit needs Python 3.11 or later." >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	@touch $@

.venv/core: pyproject.toml .venv/uv
	$(INSTALL) --editable .
	@touch $@

# Tests and benchmarks start many processes, none of which should have to compile a library.
.venv/bench .venv/dev .venv/local: pyproject.toml .venv/uv
	$(INSTALL) --compile-bytecode --editable '.[$(@F)]'
	@touch $@ .venv/core
