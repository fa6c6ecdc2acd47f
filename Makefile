# Every target does its own set-up. Needs Python 3.11+ and git; `slow` also needs Node.js, Go, Rust, Java, Chromium and Firefox.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n auto --dist worksteal
# The slow tests often wait, so one more process than there are cores keeps those busy.
SLOW_JOBS ?= $(shell $(PYTHON) -c 'import os; print(os.cpu_count() + 1)')
# The tests start Python thousands of times, often in a sandbox where it can cache nothing.
unexport PYTHONDONTWRITEBYTECODE
BENCHMARKS ?= suite overhead team race backlog commands footprint sandbox guard_speed board review memory workers
SCALES ?= 1 10

.PHONY: demo test slow faults lint format bench pictures tools

demo: .venv/ready
	$(BIN)/loop demo

test: .venv/ready
	$(PYTEST) -m "not slow"

slow: .venv/ready tools
	$(PYTEST) -n $(SLOW_JOBS) -m slow $(if $(HALF),--half=$(HALF))

faults: .venv/ready
	$(PYTEST) -n $(SLOW_JOBS) tests/faults --all-faults

properties: .venv/ready
	SEEDS=2000 $(BIN)/pytest -q tests/core/test_invariants.py

.PHONY: fuzz properties
fuzz: .venv/ready
	FUZZ_SCALE=$${FUZZ_SCALE:-50} $(BIN)/pytest -q tests/fuzz --ignore=tests/fuzz/test_limits.py

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/ready
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(BIN)/pytest -q --record tests/compatibility/test_surface.py tests/manual/test_pages.py

bench: .venv/ready .tools/ready
	@status=0; for scale in $(SCALES); do echo "At $$scale times the size:"; for name in $(BENCHMARKS); do \
		SCALE=$$scale $(BIN)/python benchmarks/$$name.py || status=1; done; done; exit $$status

pictures: .venv/ready
	$(BIN)/python scripts/record_demo.py
	$(BIN)/python scripts/photograph_board.py

tools: .tools/ready .tools/oldest/ready .tools/aider/ready .tools/python-managers/ready

.venv/ready: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-build-isolation --no-deps --editable .
	touch $@

.tools/ready: tests/tools.json
	mkdir -p .tools
	cp tests/tools.json .tools/package.json
	cd .tools && npm install --no-audit --no-fund --no-package-lock
	touch $@

.tools/oldest/ready: tests/oldest-tools.json
	mkdir -p .tools/oldest
	cp tests/oldest-tools.json .tools/oldest/package.json
	cd .tools/oldest && npm install --no-audit --no-fund --no-package-lock
	touch $@

# aider pins all that it needs, so it has a venv of its own. It supports Python up to 3.12.
.tools/aider/ready: tests/aider.txt | .venv/ready
	$(BIN)/uv venv --quiet --clear --python '>=3.11,<3.13' .tools/aider
	$(BIN)/uv pip install --quiet --compile-bytecode --python .tools/aider -r tests/aider.txt
	touch $@

.tools/python-managers/ready: tests/python-managers.txt | .venv/ready
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/python-managers
	$(BIN)/uv pip install --quiet --compile-bytecode --python .tools/python-managers -r $<
	touch $@
