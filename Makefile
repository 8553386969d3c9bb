PYTHON ?= python3
UV_VERSION := 0.13.15
UV := .tools/bin/uv
BIN := .venv/bin
INSTALLED := .venv/.installed

# Tests start whypod many times, and each start would compile it anew.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.PHONY: help install run test test-fast image-test agreement benchmark lint format schema lock

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' Makefile

install: $(INSTALLED) ## Install whypod and its tools into .venv; the other targets do so when needed

run: $(INSTALLED) ## Serve the kubeconfig's cluster, or a sample fleet if there is none (ARGS="--all-contexts")
	$(BIN)/whypod serve --or-demo $(ARGS)

# Twice as many workers as two cores, since many tests wait for a cluster. tests/support/file_order.py orders the files.
test: $(INSTALLED) ## Run the tests (ARGS="-k taint")
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder -ra $(ARGS)

test-fast: $(INSTALLED) ## Run the quick tests, which need no control plane, PostgreSQL or browser
	$(BIN)/pytest -n 2 --dist loadfile -ra -m "not slow" $(ARGS)

# With CI set, a program that is missing fails the tests, and does not skip them.
image-test: $(INSTALLED) ## Build the Dockerfile with Buildah, and run it against a control plane (needs root)
	CI=true $(BIN)/pytest -ra tests/deploy/built_image.py $(ARGS)

agreement: $(INSTALLED) ## Compare generated pods and their fixes with the real scheduler of three releases (ARGS="1.33.4")
	$(BIN)/python -m tests.scheduler.agreement $(ARGS)
	$(BIN)/python -m tests.scheduler.profile_agreement $(ARGS)
	$(BIN)/python -m tests.scheduler.devices
	$(BIN)/python -m tests.scheduler.headroom
	$(BIN)/python -m tests.fixes.agreement $(ARGS)
	$(BIN)/python -m tests.fixes.devices
	$(BIN)/python -m tests.admission.agreement $(ARGS)
	$(BIN)/python -m tests.check.agreement $(ARGS)

benchmark: $(INSTALLED) ## Measure whypod beside the real scheduler at 150,000 pods (ARGS="engine --size small")
	$(BIN)/python -m benchmarks $(ARGS)

lint: $(INSTALLED) ## Check style, types and the imports between packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED) ## Format the code and apply ruff's safe fixes
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Through a second file, so that a failure leaves the old schema whole.
schema: $(INSTALLED) ## Regenerate schema.graphql
	$(BIN)/python -m whypod.server.graphql > .venv/schema.graphql
	mv .venv/schema.graphql schema.graphql

lock: | $(UV) ## Bring requirements.lock in line with pyproject.toml (ARGS="--upgrade")
	$(UV) pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --group dev \
		pyproject.toml -o requirements.lock $(ARGS)

$(INSTALLED): pyproject.toml requirements.lock | $(UV)
	@echo "Installing whypod into .venv"
	@test -x $(BIN)/python || $(UV) venv --quiet --allow-existing --python "$$(command -v $(PYTHON))" .venv
	@$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --require-hashes -r requirements.lock
	@$(UV) pip install --quiet --python $(BIN)/python --no-deps --editable .
	@touch $@

# Debian and Ubuntu ship Python without ensurepip, so a venv is only the first of three ways to get uv.
$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "whypod needs Python 3.11 or newer. To name one: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	@echo "Installing uv into .tools"
	@if $(PYTHON) -c 'import ensurepip, venv' 2>/dev/null; then \
		$(PYTHON) -m venv .tools && .tools/bin/python -m pip install --quiet uv==$(UV_VERSION); \
	elif $(PYTHON) -m pip --version >/dev/null 2>&1; then \
		$(PYTHON) -m pip install --quiet --upgrade --target .tools uv==$(UV_VERSION); \
	elif command -v uv >/dev/null; then \
		mkdir -p .tools/bin && ln -sf "$$(command -v uv)" $@; \
	else \
		echo "$(PYTHON) has neither venv nor pip. On Debian or Ubuntu: sudo apt install python3-venv" >&2; exit 1; \
	fi
