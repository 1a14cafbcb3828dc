# Every target sets up what it needs in .venv. It takes Python 3.11+, make and a C compiler.
PYTHON ?= python3
BIN := .venv/bin
# Without cached bytecode, each process that the tests start would compile mrflow anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-cluster test-lowest soak fuzz seaweedfs lint bench clean

# A join and an average, on the data in examples/data.
run: .venv/run.installed
	$(BIN)/mrflow run examples/average_income.mrf

test: .venv/test.installed
	$(BIN)/pytest -n auto

# A real cluster and its faults, which take real time. It needs Linux's namespaces and SeaweedFS.
test-cluster: .venv/test.installed
	$(BIN)/python -m tests.cluster.network tests/cluster/isolated/test_answers.py
	$(BIN)/python -m tests.cluster.network tests/cluster/isolated/test_faults.py
	$(BIN)/python -m tests.cluster.network tests/cluster/isolated/test_hosts.py

# The tests again, on the lowest version of each package that pyproject.toml allows.
test-lowest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv venv --quiet --clear --seed --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct \
		--requirement pyproject.toml --extra test --editable .
	.venv/lowest/bin/pytest -n auto

# Generated scripts on fresh seeds, against the reference interpreter, until the time is up.
MINUTES ?= 20
soak: .venv/test.installed
	end=$$(($$(date +%s) + 60 * $(MINUTES))); while [ $$(date +%s) -lt $$end ]; do \
		MRFLOW_SCRIPTS=10 $(BIN)/pytest -n auto --quiet tests/reference || exit; done

# Fuzzes the scanners in a copy whose kernels are built with bounds checks and AddressSanitizer.
ROUNDS ?= 2000
fuzz: .venv/test.installed
	rm -rf build/fuzz && mkdir -p build/fuzz && git ls-files | tar -cf - -T - | tar -xf - -C build/fuzz
	cd build/fuzz && MRFLOW_CHECKED=1 ../../$(BIN)/python setup.py --quiet build_ext --inplace
	cd build/fuzz && LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
		PYTHONMALLOC=malloc PYTHONPATH=. MRFLOW_FUZZ=$(ROUNDS) ../../$(BIN)/python -m pytest -n auto \
		tests/runtime/io/test_fuzz.py tests/runtime/io/test_csv_properties.py \
		tests/runtime/io/test_json.py tests/runtime/data/test_kernel_properties.py \
		tests/runtime/shuffle/test_blocks.py tests/runtime/io/test_logs.py \
		tests/runtime/io/test_parquet_pages.py tests/runtime/data/test_pieces.py

# An S3 server for the tests. This one target needs micromamba.
seaweedfs: .venv/seaweedfs/bin/weed

.venv/seaweedfs/bin/weed: | $(BIN)/python
	micromamba create --yes --quiet --prefix '$(CURDIR)/.venv/seaweedfs' \
		--override-channels --channel conda-forge seaweedfs

lint: .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mrflow fmt --check examples
	$(BIN)/mypy mrflow
	$(BIN)/lint-imports --no-cache

# Makes its data once, in benchmarks/data. `make bench BENCH=--help` lists the suites and options.
bench: .venv/$(if $(filter --peers% cluster,$(BENCH)),peers,bench).installed
	$(BIN)/python -m benchmarks $(BENCH)

clean:
	rm -rf .venv build dist out *.egg-info runtime/data/kernels/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

EXTRAS_test := [test]
EXTRAS_lint := [test,lint]
EXTRAS_bench := [bench]
EXTRAS_peers := [peers]

KERNELS := setup.py $(wildcard $(addprefix runtime/data/kernels/*.,py pxd h))

.venv/%.installed: pyproject.toml $(KERNELS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS_$*)'
	touch $@
