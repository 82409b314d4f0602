VENV := .venv
PYTHON := $(VENV)/bin/python
BASE_PYTHON ?= $(or $(shell command -v python$(shell cat .python-version)),python3)
HAPLY_BASE_PYTHON ?= /usr/bin/python3
PIP := $(PYTHON) -m pip install --quiet --disable-pip-version-check
TORCH := $(shell grep '^torch==' constraints.txt)

.PHONY: demo serve test lint bench haply pins

demo: $(VENV)/.installed
	$(PYTHON) -m sonoguide demo

serve: $(VENV)/.installed
	$(PYTHON) -m sonoguide serve

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest --ignore=tests/pyenv/unity --numprocesses 2 --dist loadfile $(PYTEST_FLAGS)

lint: $(VENV)/.installed-dev
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(VENV)/bin/lint-imports

bench: $(VENV)/.installed-dev
	$(PIP) --constraint constraints.txt --editable ".[bench]"
	$(PYTHON) -m benchmarks

# The tests compare our bytes with those of Haply's package, which is built only for Python 3.13 and earlier.
haply: $(VENV)/.installed
	$(HAPLY_BASE_PYTHON) -m venv --clear --without-pip .venv-haply
	$(PYTHON) -m pip --python .venv-haply/bin/python install --quiet HaplyHardwareAPI==0.1.13

# Write constraints.txt again from the newest versions that pyproject.toml allows.
pins: $(VENV)/.installed
	$(PIP) --upgrade --upgrade-strategy eager --editable ".[dev,bench]"
	$(PYTHON) -m pip freeze --exclude-editable | sed -E 's/\+cpu$$//; /^(cuda|nvidia|triton)/d' > constraints.txt

# torch's CPU build is a tenth the size of the default one. Take it from local wheels or PyTorch's index if possible.
$(VENV)/.installed: pyproject.toml constraints.txt
	$(BASE_PYTHON) -m venv $(VENV)
	$(PIP) --no-deps --no-index $(TORCH) 2>/dev/null \
		|| $(PIP) --no-deps --retries 0 --timeout 15 --index-url https://download.pytorch.org/whl/cpu $(TORCH) \
		|| echo "The CPU build of torch is out of reach; taking the default one."
	$(PIP) --constraint constraints.txt --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(PIP) --constraint constraints.txt --editable ".[dev]"
	touch $@

include unity.mk
