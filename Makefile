PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST = $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal
CONTRACT = tests/modern_opt/test_contract.py tests/modern_opt/test_loss_scale.py
OPERATIONS = tests/modern_opt/compat/test_operations.py tests/modern_opt/compat/test_ties.py tests/migration/translating/test_operations.py
TRANSLATED = tests/modern_opt/test_runtime.py tests/migration/translating/test_optimizers.py tests/migration/translating/test_sublayers.py
# Where PyPI would send a CUDA build, add PIP_EXTRA_INDEX_URL with PyTorch's index of CPU builds.
TORCH ?= torch==2.13.0

.PHONY: demo test test-slow test-torch test-install test-runtime lint conformance bench recordings

demo: $(VENV)/.installed
	$(BIN)/keras-migrate convert examples/waves_2018.h5 --data examples/waves_2018.npz --force

test: $(VENV)/.installed-test
	KERAS_BACKEND=tensorflow $(PYTEST)
	KERAS_BACKEND=jax $(PYTEST) $(CONTRACT)

test-slow: $(VENV)/.installed-test $(VENV)/.installed-third-party
	KERAS_BACKEND=tensorflow THIRD_PARTY=$(VENV)/third-party $(PYTEST) --slow
	KERAS_BACKEND=jax $(PYTEST) --slow $(CONTRACT)
	KERAS_BACKEND=jax $(PYTEST) --all $(OPERATIONS)

test-torch: $(VENV)/.installed-test $(VENV)/.installed-third-party
	$(PIP) '$(TORCH)'
	KERAS_BACKEND=torch THIRD_PARTY=$(VENV)/third-party $(PYTEST) --all $(CONTRACT) $(OPERATIONS) $(TRANSLATED)

# Also: make test-install FROM=sdist, and FROM=git.
test-install: $(VENV)/.installed-lint
	sh tests/install.sh $(abspath $(BIN))/python $(or $(FROM),wheel)

# Also: make test-runtime FROM=git.
test-runtime: $(VENV)/.installed
	VENV=$(VENV) sh tests/runtime.sh $(FROM)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Hours, and outside CI. Also: make conformance ARGS='k224 tf24 --only random --seed 1'
conformance: $(VENV)/.installed
	$(BIN)/python -m conformance $(ARGS)

# Also: make bench ONLY='fitting steps'. PyTorch is measured where test-torch has installed it.
bench: $(VENV)/.installed-test
	$(BIN)/python -m benchmarks $(ONLY)

# Also: make recordings ONLY="tf24 *-stateful", and INTO=FOLDER to leave tests/data as it is.
recordings: $(VENV)/.installed
	set -f; $(BIN)/python -m tests.recording.make $(if $(INTO),--into $(INTO)) $(ONLY)

$(VENV)/.installed: setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) -e .
	touch $@

$(VENV)/.installed-test $(VENV)/.installed-lint: $(VENV)/.installed-%: $(VENV)/.installed
	$(PIP) -e '.[$*]'
	touch $@

$(VENV)/.installed-third-party: tests/third-party.txt $(VENV)/.installed
	$(PIP) --no-deps --upgrade --target $(VENV)/third-party -r $<
	touch $@
