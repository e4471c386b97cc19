PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
LOWEST := .venv/lowest
PYTEST_ARGS ?=
RELEASES ?= 100000

# The real Argo controller listens on every interface, so its runs get a network of their own.
ISOLATED := $(if $(ROLLOUTS_CONTROLLER),scripts/loopback-only)
# So does tests/live. Where none can be made, that suite says so and the others still run.
ISOLATED_IF_POSSIBLE = $(or $(ISOLATED),$(shell scripts/loopback-only echo scripts/loopback-only))

.PHONY: demo test lowest soak simulate bench lint generate tools lock

demo: tools
	$(ISOLATED) $(BIN)/steppin demo $(DEMO_ARGS)

test: tools
	$(BIN)/python -m tests.tools
	$(BIN)/python -m tests.install.promtool
	$(BIN)/python -m tests.support.live.programs
	$(ISOLATED_IF_POSSIBLE) $(BIN)/pytest -n 3 --dist loadfile $(PYTEST_ARGS)

# A plain install of the wheel, with each direct dependency at its lower bound.
lowest: tools
	$(BIN)/python -m tests.tools
	$(PYTHON) -m venv --clear --without-pip $(LOWEST)
	$(BIN)/python -m build --wheel --no-isolation --outdir $(LOWEST)
	$(BIN)/python scripts/lowest_versions.py > $(LOWEST)/constraints.txt
	$(BIN)/pip --python $(LOWEST) install --quiet --constraint $(LOWEST)/constraints.txt $(LOWEST)/*.whl
	STEPPIN_COMMAND="$(CURDIR)/$(LOWEST)/bin/steppin" $(ISOLATED) $(BIN)/pytest tests/install/test_smoke.py

soak: tools
	$(BIN)/python -m tests.tools
	STEPPIN_LONG=1 $(ISOLATED) $(BIN)/pytest -s tests/faults/test_soak.py

simulate: $(INSTALLED)
	$(BIN)/python -m tests.support.simulation $(RELEASES)

bench: tools
	$(BIN)/python -m tests.tools
	$(BIN)/python -m tests.support.live.programs
	$(ISOLATED) $(BIN)/python -m benchmarks.controller $(BENCH)
	$(if $(BENCH),,$(BIN)/python -m benchmarks.git_side)
	$(if $(BENCH),,$(BIN)/python -m benchmarks.costs)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: $(INSTALLED)
	$(BIN)/python scripts/generate_crd.py
	$(BIN)/python scripts/generate_manifests.py
	$(BIN)/python scripts/generate_health.py

lock:
	rm -rf .venv && $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	{ head -n 1 constraints.txt; $(BIN)/pip freeze --exclude-editable; } > constraints.new
	mv constraints.new constraints.txt && touch $(INSTALLED)

# Downloads happen here, before a run loses its network. Tests start steppin many times, and
# PYTHONDONTWRITEBYTECODE would have it compiled each time.
tools: $(INSTALLED)
	$(BIN)/python -m compileall -q controller
	$(BIN)/python -m steppin.sandbox.binaries

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
