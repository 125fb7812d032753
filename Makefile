PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin

.PHONY: demo test test-spark35 lint setup bench docs lock

demo: setup
	$(BIN)/exprlake demo

test: setup
	$(BIN)/pytest -n 2 --dist loadfile

# The oldest platforms that we support.
test-spark35: setup
	$(PYTHON) -m venv build/spark35
	build/spark35/bin/pip install --quiet --editable ".[dev]" "pyspark==3.5.*" "numpy<2" "pandas<3" "pyarrow<20"
	build/spark35/bin/pytest -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed
	@scripts/ensure-java.sh .venv
	@[ .venv/spark-classes.jsa -nt .venv/installed ] || $(BIN)/python -m exprlake.cluster.class_archive \
		|| echo "Spark's classes could not be archived, so it will start more slowly."

bench: setup
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/pip install --quiet --no-deps -r benchmarks/requirements-no-deps.txt
	$(BIN)/python -m benchmarks $(JOBS)

docs: setup
	$(BIN)/python -m scripts.write_reference
	$(BIN)/python scripts/write_notebooks.py

lock:
	uv pip compile --quiet --extra dev --extra connect --python-version 3.11 --no-header --no-annotate pyproject.toml -o requirements.txt

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@
