PYTHON ?= python3
BIN := .venv/bin
LINKS := build/links

.PHONY: run setup test quick-test lint format

run: setup
	@$(BIN)/ctxchat

setup: .venv/installed

# On Linux, pip's default torch is a CUDA build of several gigabytes. Take the CPU build
# when pip can see one.
.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"ctxchat needs Python 3.11 or later; name one, as in: make PYTHON=python3.12")'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip show -q llama-cpp-python 2>/dev/null || \
		echo "Installing. llama.cpp is compiled once, which takes up to 8 minutes."
	@cpu=$$($(BIN)/pip index versions torch 2>/dev/null | grep -oE '[0-9.]+\+cpu' | head -n 1); \
		test -z "$$cpu" || $(BIN)/pip install "torch==$$cpu"
	$(BIN)/pip install -e '.[dev]'
	@$(BIN)/python -m compileall -q app memory
	@touch $@

# A model uses every core by itself, so only the tests that need none run in parallel.
test: quick-test
	$(BIN)/ctxchat models pull smollm2-135m
	$(BIN)/ctxchat models pull embedder
	$(BIN)/pytest -m models -n 2

quick-test: setup
	$(BIN)/pytest -m "not models" -n auto --maxprocesses 4 --dist worksteal

# mypy and import-linter cannot follow the package-dir mapping, so they get it as links.
lint: setup
	@mkdir -p $(LINKS)/ctxchat
	@for name in app memory themes; do ln -sfn ../../../$$name $(LINKS)/ctxchat/$$name; done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=$(LINKS) $(BIN)/mypy -p ctxchat
	PYTHONPATH=$(LINKS) $(BIN)/lint-imports --no-cache

format: setup
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
