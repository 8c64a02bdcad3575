PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test lint policy bench results

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/edgepick compile
	touch $@

demo: $(READY)
	mkdir -p build
	$(BIN)/edgepick train crowded --from-scratch --rounds 120 --out build/demo.safetensors
	$(BIN)/edgepick replay crowded --policy build/demo.safetensors --episodes 10 --beside-rules

test: $(READY)
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

policy: $(READY)
	$(BIN)/edgepick train --random-fleets --from-scratch --out policy/edgepick_policy/default.safetensors

bench: $(READY)
	$(BIN)/python benchmarks/speed.py

results: $(READY)
	rm -rf build/ablations
	$(BIN)/python benchmarks/results.py
