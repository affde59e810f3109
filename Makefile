# `make demo` builds Thresher and runs a word count; `make test` runs the tests. CONTRIBUTING.md has the rest.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CORE := $(VENV)/core-built
SANITIZED := build/env-sanitized
NATIVE := CMakeLists.txt $(shell find native -type f)
PYTEST := $(BIN)/python -m pytest -q -n 3 --dist loadfile
OUTSIDE := oracle or cluster or browser

.PHONY: demo build build-sanitized test test-real test-full test-native test-newest test-install wheel lint clean

demo: build
	rm -rf build/demo
	$(BIN)/thresher wordcount LICENSE build/demo
	sort -k2,2nr build/demo/part-* | head -5

# An editable install has no bytecode, and compiling it takes longer than a small job.
build: $(CORE)
	$(BIN)/python -m compileall -q src

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q --upgrade 'pip>=25.1'

$(CORE): $(NATIVE) pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/dev-installed: pyproject.toml | $(CORE)
	$(BIN)/pip install -q --group dev
	touch $@

# What Ray's job server needs. It is kept apart, since with it every test cluster would start more processes.
$(VENV)/ray-dashboard: $(VENV)/dev-installed
	rm -rf $@
	$(BIN)/pip install -q --target $@ "$$($(BIN)/pip freeze | sed -n 's/^ray==/ray[default]==/p')"
	rm -rf $@/bin $@/ray $@/ray-*

build-sanitized: $(SANITIZED)/built

$(SANITIZED)/built: $(NATIVE) pyproject.toml $(shell find src -name '*.py') | $(BIN)/pip
	$(BIN)/python -m venv --without-pip $(SANITIZED)
	$(BIN)/pip --python $(SANITIZED) install -q --group test . -C cmake.define.THRESHER_SANITIZE=ON -C build-dir=build/sanitized
	touch $@

test: $(CORE) $(VENV)/dev-installed
	$(PYTEST) -m 'not ($(OUTSIDE))'

# Against real PySpark, mrjob, Hadoop, Ray, S3, HDFS and Chromium, with no network but loopback.
test-real: $(CORE) $(VENV)/dev-installed $(VENV)/ray-dashboard
	scripts/install-tools
	scripts/loopback-only $(PYTEST) -m '$(OUTSIDE)'

# Every heavy suite at its full count instead of a seeded sample.
test-full:
	THRESHER_FULL=1 PYTEST_TIMEOUT=7200 $(MAKE) test test-real

test-native test-newest test-install: $(CORE) $(VENV)/dev-installed
	.ci/$@

wheel: $(VENV)/dev-installed
	scripts/build-wheel

lint: $(CORE) $(VENV)/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src tests/rdd/programs/typed_chain.py
	$(BIN)/lint-imports

clean:
	rm -rf $(VENV) build dist
