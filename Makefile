PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Test processes, each with one thread.
JOBS ?= 2

.PHONY: install demo test lint docs wheel

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml setup.py constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	@# Already there, except where decord has no wheel.
	$(BIN)/python -m pip install --quiet -c constraints.txt --no-deps mmaction2
	touch $@

demo: install
	$(BIN)/mmspl demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n $(JOBS) --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/check_conventions.py mmspl tests benchmarks tools
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python tools/generate_api_reference.py

wheel: install
	$(BIN)/python -m build --outdir dist
