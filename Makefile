PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
STUBS ?= client

.PHONY: run test test-long benchmark lint format stubs

# Serve PHOTOS=folder, or else a few sample pictures. ARGS go to `morelike serve`.
run: $(VENV)/.installed $(if $(PHOTOS),,build/samples)
	@exec $(BIN)/morelike serve $(if $(PHOTOS),"$(patsubst ~/%,$(HOME)/%,$(PHOTOS))",build/samples) $(ARGS)

test: $(VENV)/.dev-installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-long: $(VENV)/.dev-installed
	$(BIN)/pytest -m long -s $(ARGS)

# DATA=folder holds voc2007 and corel30. docs/benchmarks.md says what ARGS can choose.
benchmark: $(VENV)/.dev-installed
	$(INSTALL) --editable '.[reference]'
	$(BIN)/python -m benchmarks "$(DATA)" $(ARGS)

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@# import-linter reads a package from one folder, so it gets a copy of both halves.
	rm -rf build/whole && mkdir -p build/whole
	cp -R client/morelike service/morelike build/whole
	PYTHONPATH=build/whole $(BIN)/lint-imports --no-cache
	$(BIN)/buf lint proto
	rm -rf build/stubs && $(MAKE) --no-print-directory stubs STUBS=build/stubs
	diff -r -x __pycache__ build/stubs/morelike/v1 client/morelike/v1

format: $(VENV)/.dev-installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

stubs: $(VENV)/.dev-installed
	mkdir -p $(STUBS)/morelike/v1 && touch $(STUBS)/morelike/v1/__init__.py
	PATH="$(abspath $(BIN)):$$PATH" python -m grpc_tools.protoc -I proto \
		--python_out=$(STUBS) --grpc_python_out=$(STUBS) --mypy_out=quiet:$(STUBS) \
		proto/morelike/v1/*.proto

build/samples: | $(VENV)/.installed
	$(BIN)/python tools/samples.py $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/.installed
