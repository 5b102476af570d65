PYTHON ?= python3
BIN := .venv/bin

.PHONY: data test test-all tokenizer wheel docs fuzz study test-mediawiki test-vllm test-llamacpp test-teacher test-ray test-faults

data: .venv/installed
	$(BIN)/datagen traces --domain blocks
	$(BIN)/datagen distill

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n auto --dist loadfile -rfEs

test-all: tokenizer
	DATAGEN_TEST_SLOW=1 $(MAKE) test

tokenizer: .venv/installed-dev
	HF_HUB_DISABLE_TELEMETRY=1 $(BIN)/hf download HuggingFaceTB/SmolLM2-135M-Instruct --include '*.json'

wheel: .venv/installed-dev
	tests/install.sh

docs: .venv/installed-dev
	$(BIN)/python -m tests.command_reference > docs/commands.md
	$(BIN)/python -m tests.api_reference > docs/api.md

fuzz: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m tests.lintree.traces.fuzz 2000

study: .venv/installed-dev
	$(BIN)/python -m benchmarks.study

test-mediawiki test-vllm test-llamacpp test-teacher test-ray test-faults: test-%: .venv/installed-dev
	tests/servers/$*.sh

.venv/installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@
