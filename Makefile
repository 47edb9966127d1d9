PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest lint benchmark

demo: .venv/with-nothing
	@folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	$(BIN)/hushstat example "$$folder/purchases.csv" && \
	HUSHSTAT_LEDGER="$$folder/ledger.db" $(BIN)/hushstat publish "$$folder/purchases.csv" \
		--person customer --by year --people --mean-per-person amount

test: .venv/with-test
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

test-lowest:
	sh .ci/test-lowest

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/with-test
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-nothing: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	@touch $@
