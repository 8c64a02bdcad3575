PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
SOURCES := proto policy simulator training server client cli

.PHONY: setup demo demo-live test slow-test bounds-test lint proto-check install-test manual-test deploy-test real-test image-test dist policy bench bench-live results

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

demo-live: $(READY)
	$(BIN)/python -m benchmarks.demo

test: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 8 --dist loadfile -m "not slow"

slow-test: $(READY)
	$(BIN)/pytest -m slow

# Compiled code checks no bounds. Here it is compiled again so that it does, and is fuzzed for longer.
bounds-test: $(READY)
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/policy tests/compiled/test_bounds.py tests/compiled/test_fuzzing.py \
		$(patsubst %,tests/simulator/test_%.py,bound known_results links model_cases properties queues) \
		$(patsubst %,tests/server/test_%.py,any_input wire)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --python-version 3.10 --package edgepick_client
	$(BIN)/lint-imports --no-cache

proto-check: $(READY)
	buf lint proto
	proto/generate.sh --check

install-test manual-test deploy-test real-test image-test: %-test: $(READY)
	$(BIN)/pytest tests/$*

dist: $(READY)
	rm -rf dist
	$(BIN)/python -m build --quiet .
	$(BIN)/python -m build --quiet --wheel --outdir dist client

policy: $(READY)
	$(BIN)/edgepick train --random-fleets --from-scratch --out policy/edgepick_policy/default.safetensors

bench: $(READY)
	$(BIN)/python -m benchmarks.speed

bench-live: $(READY)
	$(BIN)/python -m benchmarks.live.overload
	$(BIN)/python -m benchmarks.live.faults
	$(BIN)/python -m benchmarks.live.proxies
	$(BIN)/python -m benchmarks.live.overhead
	$(BIN)/python -m benchmarks.live.shadow
	$(BIN)/python -m benchmarks.live.batching
	$(BIN)/python -m benchmarks.live.waiting

results: $(READY)
	rm -rf build/ablations
	$(BIN)/python -m benchmarks.quality
