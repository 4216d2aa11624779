PYTHON ?= python3
export PEERS ?= .tools/peers
BIN := .venv/bin
INSTALLED := .venv/installed
LOWEST := .tools/lowest
NPM := tests/interop/node_modules
SDK := $(CURDIR)/$(NPM)/@agentclientprotocol/sdk
END_TO_END := tests/acp/test_turns.py tests/acp/test_official_client.py \
	tests/sessions/test_log.py::test_the_loaded_view_equals_the_live_one \
	tests/sessions/test_log.py::test_resume_shows_nothing_and_the_request_only_grows

.PHONY: try demo test test-lowest lint format snapshots interop ci \
	bench bench-commands bench-history bench-trajectory growth eval

demo: $(BIN)/dsh-acp
	$(BIN)/dsh-acp demo

# The demo's task with a real model: that of a key or a login, or else one on a local server.
try: $(BIN)/dsh-acp
	@$(BIN)/dsh-acp demo --live $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest -q -n 3

# Those tests again, with the lowest version that pyproject.toml allows of each dependency.
test-lowest: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --no-deps --extra web --extra e2b \
		--python $(LOWEST) pyproject.toml --output-file $(LOWEST)/floors.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(LOWEST) \
		--constraints $(LOWEST)/floors.txt --editable '.[dev,web,e2b]'
	$(LOWEST)/bin/pytest -q -n 3

lint: $(INSTALLED) $(NPM)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NPM)/.bin/oxlint --deny-warnings plugins/dsh_plugins/web
	$(NPM)/.bin/tsc --project .

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet

snapshots: $(INSTALLED)
	$(BIN)/pytest -q tests/agent/test_snapshots.py --rewrite-snapshots

# Needs Node.js. The tests of the protocol and the terminal run again here, with a new interpreter
# for each agent, and with every frame checked against its schema.
interop: $(INSTALLED) $(NPM)
	ACP_SDK="$(SDK)" $(BIN)/pytest -q -n 2 --no-fork -m 'interop and not peers'
	ACP_SDK="$(SDK)" $(BIN)/pytest -q -n 3 --no-fork tests/acp tests/cli
	$(BIN)/pytest -q -n 3 --no-fork --example loop $(END_TO_END)
	$(BIN)/pytest -q -n 3 --no-fork --example store $(END_TO_END)

ci: export ACP_SDK = $(SDK)
ci: $(NPM) lint test interop

# The peers are about 2 GB, and try to reach their makers' servers, so they get loopback alone.
bench: $(INSTALLED) $(PEERS)/vibe
	PYTHONPATH=tests benchmarks/loopback-only $(BIN)/python benchmarks/compare.py \
		dsh-acp dsh opencode codex claude vibe $(ARGS)

bench-commands: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python benchmarks/commands.py

bench-history: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python benchmarks/history.py

bench-trajectory: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python benchmarks/trajectory.py

growth: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python benchmarks/growth.py

eval: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python benchmarks/evaluate.py $(ARGS)

$(PEERS)/vibe:
	benchmarks/install-peers

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(BIN)/dsh-acp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .

$(INSTALLED): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev,web,e2b]'
	touch $@

$(NPM): tests/interop/package.json
	npm install --prefix tests/interop --no-package-lock --no-audit --no-fund --loglevel error
	touch $@
