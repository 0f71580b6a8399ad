PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
LOWEST := build/lowest

.PHONY: demo test test-lowest test-servers test-ollama lint weights

demo: $(READY)
	$(BIN)/memguard demo

test: $(READY)
	$(BIN)/pytest -q

# Tests that between them use every dependency, with each at exactly its declared lower bound.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest -q tests/guarantees tests/importing tests/rules tests/core/test_commands.py \
		tests/reading/test_other_languages.py tests/reading/test_wordpieces.py tests/storage/test_chroma.py \
		tests/core/test_pretrained.py tests/langchain_integration/test_lc_store_contract.py \
		tests/audit/test_viewer.py tests/evaluation/test_eval_baselines.py tests/local_models/test_model_servers.py \
		tests/local_models/test_hugging_face_model.py tests/langchain_integration/test_lc_agent.py \
		tests/langchain_integration/test_lc_approvals.py tests/langchain_integration/test_lc_runnable.py

test-servers: $(READY)
	scripts/install-servers
	$(BIN)/pytest -q -m servers

test-ollama: $(READY)
	$(BIN)/pytest -q -m ollama

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Trains every model again. docs/training.md says how long it takes, and when to add FAST=--bfloat16.
weights: $(READY)
	$(BIN)/python -m training.train_encoder --epochs 2
	$(BIN)/python -m training.train_encoder --epochs 1 --rate 5e-5 --resume training/work/default.safetensors \
		--only '*-3' '*-[1-6]'
	$(BIN)/python -m training.export
	$(BIN)/python -m training.fit_prefilter
	$(BIN)/python -m training.fit_value_reader
	$(BIN)/python -m training.rule_vocabulary
	$(BIN)/python -m training.train_rule_model $(FAST)
	$(BIN)/python -m training.export_rule_model
	$(BIN)/python -m training.fit_rule_search
	$(BIN)/python -m training.fit_rule_verdict
	$(BIN)/python -m training.fit_scorers
	$(BIN)/python -m training.fit_talk
	$(BIN)/python -m training.train_encoder --preset multilingual --epochs 1 --rate 2e-3
	$(BIN)/python -m training.export --preset multilingual
	$(BIN)/python -m training.fit_scorers --preset multilingual

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv; the first time takes a few minutes."
	$(BIN)/pip install --quiet torch==2.13.0 -e ".[dev]"
	touch $@

# uv, because pip takes very long to find the older releases that fit these pins.
$(LOWEST)/.installed: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/pip install --quiet torch==2.13.0 uv
	$(LOWEST)/bin/python scripts/lowest_versions.py > $(LOWEST)/pins.txt
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) -r $(LOWEST)/pins.txt -e . \
		hypothesis langgraph-checkpoint-sqlite pytest pytest-asyncio
	touch $@
