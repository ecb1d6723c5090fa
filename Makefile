PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export FILE OUT

.PHONY: demo test test-lowest lint docs examples install-check

on = $(filter-out 0 no false,$(1))

# make demo [FILE=answers.csv [OUT=labels.csv] [FORCE=1]] [MULTILABEL=1]
demo: $(VENV)/.base
ifeq ($(value FILE),)
	@$(BIN)/python examples/aggregate.py $(if $(call on,$(MULTILABEL)),--multilabel)
else
	@$(BIN)/python -m crowdsets label $(if $(call on,$(MULTILABEL)),--multilabel,--one-class) \
		$(if $(call on,$(FORCE)),--force) $${OUT:+"--output=$$OUT"} -- "$$FILE" \
		|| { echo "(In make demo, OUT= names the output and FORCE=1 is --force.)" >&2; exit 1; }
endif

test: $(VENV)/.dev
	$(BIN)/python -m pytest -q

# The tests on the lowest versions that pyproject.toml admits. The tools are the newest that suit them.
test-lowest: $(VENV)/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)-lowest
	$(BIN)/uv pip install --quiet --python $(VENV)-lowest --resolution lowest-direct \
		--editable ".[plot,dask,parquet,excel]"
	$(BIN)/uv pip install --quiet --python $(VENV)-lowest \
		pytest hypothesis polars statsmodels nbclient ipykernel
	$(VENV)-lowest/bin/python -m pytest -q

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict --quiet

examples: $(VENV)/.dev
	for script in examples/*.py; do echo "$$script"; $(BIN)/python "$$script" || exit 1; done
	$(BIN)/python -m benchmarks.papers --quick

# The wheel, and an install from the checkout's git URL, must work with no extras and no checkout.
# The way through Excel needs that extra, and LibreOffice Calc.
install-check: $(VENV)/.dev
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/python -m build --outdir "$$away" . >/dev/null; \
	$(PYTHON) -m venv "$$away/venv"; \
	cp examples/aggregate.py tests/install_check.sh tests/expert.py \
		tests/io/samples/label_studio.json "$$away"; \
	cd "$$away"; unset PYTHONPATH; \
	for source in *.whl "git+file://$(CURDIR)"; do \
		venv/bin/pip install --quiet "$$source"; venv/bin/python aggregate.py; \
		PATH="$$away/venv/bin:$$PATH" sh install_check.sh; \
		venv/bin/pip uninstall --quiet --yes crowdsets; \
	done; \
	venv/bin/pip install --quiet "$$(echo *.whl)[excel]"; \
	PATH="$$away/venv/bin:$$PATH" sh install_check.sh excel

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[parquet,excel]"
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ $(VENV)/.base
