# Needs only make and Python 3.11 or newer. To choose the Python: make lab PYTHON=python3.13
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
REQUIRE ?= fasterrcnn

# Each torchvision works with one torch only. These pairs have been tried.
ifeq ($(shell uname -m),x86_64)
TORCH ?= torch==2.14.1 torchvision==0.29.1
else
TORCH ?= torch==2.9.1 torchvision==0.24.1
endif

.PHONY: lab setup lint test test-all test-coco refresh-coco bench wheel

lab: setup
	$(BIN)/detlab start

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install $(TORCH) --editable ".[lab,teach,dev]"
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/detlab build --check

# Workers of one thread each finish sooner than one worker with all the threads. Each needs up to 4 GB.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n logical --maxprocesses 4 --dist loadgroup --no-loadscope-reorder

test: lint
	$(PYTEST) -m "not extended"

test-all: lint
	$(PYTEST) --durations 20

test-coco: setup
	$(BIN)/pytest tests/test_coco_detector.py tests/test_lessons.py -k "coco or 04_ or restricted"

refresh-coco: setup
	$(BIN)/detlab refresh 04 --require $(REQUIRE)

bench: setup
	$(BIN)/python -m pip install $(TORCH) --editable ".[bench]"
	for name in lessons features evaluation widgets dpm; do $(BIN)/python -m benchmarks.$$name || exit; done

wheel: setup
	$(BIN)/python -m pip wheel --no-deps --wheel-dir dist .
