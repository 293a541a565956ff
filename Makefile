PYTHON ?= python3
VENV ?= .venv
BIN = $(abspath $(VENV))/bin
PYTEST_OPTIONS = -m pytest -q -n auto --maxprocesses 8 --dist worksteal
PYTEST = $(BIN)/python $(PYTEST_OPTIONS)
CPU_TESTS = tests/standard tests/engine tests/numpy tests/accelerator

CYTHON := $(shell find arrayx -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
SOURCES := $(CYTHON) $(shell find arrayx -name '*.[ch]')
COMPILED := $(subst /,.,$(basename $(filter %.pyx,$(CYTHON))))
CORE = $(VENV)/built$(EXTRA)

.PHONY: demo wheel test exhaustive lint sanitize emulate programs growth conformance

demo: $(VENV)/has-demo $(CORE)
	$(BIN)/python -m benchmarks.demo

test: $(VENV)/has-test $(CORE)
	$(PYTEST)

lint: $(VENV)/has-lint $(CORE)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$(BIN):$$PATH" cython-lint $(CYTHON)
	$(BIN)/python -c "import arrayx._namespace, mypy.stubtest; exit(mypy.stubtest.main())" \
		--mypy-config-file pyproject.toml --allowlist tools/stubtest.txt $(COMPILED)

# An sdist in dist/, and a manylinux wheel that is built from it. With another compiler: CC=clang make wheel
wheel: $(VENV)/has-wheel
	rm -rf dist
	$(BIN)/python -m build
	PATH="$(BIN):$$PATH" auditwheel repair --strip -w dist dist/*-linux_*.whl
	rm dist/*-linux_*.whl

# The tests of `cpu` on another system, which tools/emulate.sh describes: make emulate SYSTEM=windows TESTS=...
emulate: $(VENV)/has-build $(CORE)
	tools/emulate.sh $(BIN)/python $(or $(SYSTEM),aarch64) $(PYTEST_OPTIONS) $(or $(TESTS),$(CPU_TESTS))

# The tests of `cpu` under AddressSanitizer and UBSan, which needs GCC. To run only some: make sanitize TESTS=...
sanitize: $(VENV)/has-test $(VENV)/has-build $(CORE)
	tools/sanitize.sh $(PYTEST) $(TESTS)

# Runs that are too long for `make test`, which on `xla` devices takes a sample of each test's cases. All of them:
exhaustive: $(VENV)/has-test $(CORE)
	$(PYTEST) --every-case

# Random programs on arrayx and on NumPy, which must agree: make programs COUNT=...
programs: $(VENV)/has-test $(CORE)
	ARRAYX_TEST_PROGRAMS=$(or $(COUNT),2000) $(PYTEST) tests/engine/test_random_programs.py

# Ten times as much of each thing that can grow.
growth: $(CORE)
	$(BIN)/python -m benchmarks.growth

# Other projects' tests, as docs/reference/conformance.md describes: make conformance SUITE="sklearn --device cpu"
conformance: $(VENV)/has-conformance $(CORE)
	$(BIN)/python -m conformance $(or $(SUITE),numpy)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q "pip>=25.1"

# One of pyproject.toml's dependency groups.
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --group $*
	touch $@

# arrayx, with its compiled modules and, as in any install, its bytecode. With a GPU: make demo EXTRA=cuda12
$(CORE): pyproject.toml setup.py $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".$(if $(EXTRA),[$(EXTRA)])"
	$(BIN)/python -m compileall -q arrayx
	touch $@

ifeq ($(wildcard arrayx/_core/array.*.so),)
.PHONY: $(CORE)
endif
