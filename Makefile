PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
SOURCES := proto policy simulator training server client cli

.PHONY: setup demo test lint proto-check install-test manual-test deploy-test image-test dist policy bench results

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -qq --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q $(SOURCES)
	$(BIN)/edgepick compile
	touch $@

demo: $(READY)
	mkdir -p build
	$(BIN)/edgepick train crowded --from-scratch --rounds 120 --out build/demo.safetensors
	cd build && ../$(BIN)/edgepick replay crowded --policy demo.safetensors --episodes 10 --beside-rules

test: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 8 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

proto-check: $(READY)
	buf lint proto
	proto/generate.sh --check

install-test manual-test deploy-test image-test: %-test: $(READY)
	$(BIN)/pytest tests/$*

dist: $(READY)
	rm -rf dist
	$(BIN)/python -m build --quiet .
	$(BIN)/python -m build --quiet --wheel --outdir dist client

policy: $(READY)
	$(BIN)/edgepick train --random-fleets --from-scratch --out policy/edgepick_policy/default.safetensors

bench: $(READY)
	$(BIN)/python -m benchmarks.speed

results: $(READY)
	rm -rf build/ablations
	$(BIN)/python -m benchmarks.quality
