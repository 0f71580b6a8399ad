PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test test-servers test-ollama lint weights

demo: $(READY)
	$(BIN)/memguard demo

test: $(READY)
	$(BIN)/pytest -q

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

# Trains the readers again from training/examples. docs/training.md says how long each step takes.
weights: $(READY)
	$(BIN)/python -m training.train_encoder --epochs 2
	$(BIN)/python -m training.train_encoder --epochs 1 --rate 5e-5 --resume training/work/default.safetensors \
		--only '*-3' '*-[1-6]'
	$(BIN)/python -m training.export
	$(BIN)/python -m training.fit_prefilter
	$(BIN)/python -m training.fit_scorers
	$(BIN)/python -m training.train_encoder --preset multilingual --epochs 1 --rate 2e-3
	$(BIN)/python -m training.export --preset multilingual
	$(BIN)/python -m training.fit_scorers --preset multilingual

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv; the first time takes a few minutes."
	$(BIN)/pip install --quiet torch==2.13.0 -e ".[dev]"
	touch $@
