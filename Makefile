PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs matrix benchmark-peers

demo: .venv/installed
	$(BIN)/tollens demo

test: .venv/installed
	$(BIN)/pytest -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/mkdocs build

matrix: benchmark-peers
	$(BIN)/python -m benchmarks.matrix

benchmark-peers: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e '.[benchmarks]'

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
