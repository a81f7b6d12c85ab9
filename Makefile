# make run [FILE=path]    send a file through all three kernels and back
# make test [ARGS=...]    run the tests; ARGS go to pytest
# make lint               check formatting and types
#
# Each sets up .venv by itself. With PYTHON=path they use that environment as it is, download
# nothing, and put this package in build/site.

SOURCES := pyproject.toml CMakeLists.txt $(wildcard csrc/*) \
  $(shell find src/fieldwarp/_kernels/shared -type f)

ifeq ($(origin PYTHON),command line)
  export PYTHONPATH := $(CURDIR)/build/site$(if $(PYTHONPATH),:$(PYTHONPATH))
  READY := site
else
  PYTHON := .venv/bin/python
  READY := .venv/installed
  GROUP := .venv/group-
  CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA [A-Z ]*Version: *\([0-9]*\).*/\1/p')
  EXTRA := $(if $(CUDA),[cuda$(if $(filter 12,$(CUDA)),12,13)])
endif

.PHONY: run test lint site

# FILE reaches the example through the environment, so that the shell never parses it.
run: export INPUT := $(value FILE)
run: $(READY)
	@$(PYTHON) examples/round_trip.py $${INPUT:+--} $${INPUT:+"$$INPUT"}

test: $(READY) $(if $(GROUP),$(GROUP)test $(if $(CUDA),,$(GROUP)nvrtc))
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 8 $(ARGS)

lint: $(READY) $(if $(GROUP),$(GROUP)lint)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	find csrc src tests -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh' \
	  | PATH="$(dir $(PYTHON)):$$PATH" xargs clang-format --dry-run --Werror

site:
	$(PYTHON) -m pip install --quiet --no-build-isolation --no-deps --no-index \
	  --upgrade --target build/site .

.venv/created:
	python3 -m venv .venv
	$(PYTHON) -m pip install --quiet 'pip>=25.1'
	touch $@

.venv/installed: $(SOURCES) .venv/created
	$(PYTHON) -m pip install --quiet --editable '.$(EXTRA)'
	touch $@

.venv/group-%: pyproject.toml .venv/created
	$(PYTHON) -m pip install --quiet --no-compile --group $*
	touch $@

unexport FILE
MAKEOVERRIDES =
