PYTHON ?= python3
VENV := .venv
INSTALL := $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint docs

demo: $(VENV)/.base
	$(VENV)/bin/sever demo

# One process per core, so each keeps its numerical libraries to one thread.
test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(VENV)/bin/pytest --numprocesses auto

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

docs: $(VENV)/.dev
	$(VENV)/bin/python tools/api_page.py
	$(VENV)/bin/python tools/pin_api.py

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(VENV)/bin/python
	$(INSTALL) .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(INSTALL) ".[test,lint,torch,pretrained,recipes,dask,boosting]"
	touch $@ $(VENV)/.base
