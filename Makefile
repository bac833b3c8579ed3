PYTHON ?= python3
PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
# The user's own uv, if it is recent enough to know --excludes, and so Python 3.14.
LOCAL_UV := $(if $(shell uv pip install --help 2>/dev/null | grep -e --excludes),,.tools/uv/bin/uv)
UV := $(or $(LOCAL_UV),uv)
INSTALL := $(UV) pip install --python $(BIN)/python --compile-bytecode --constraints constraints.txt
MODELS := -m hf:HuggingFaceTB/SmolLM2-135M-Instruct -m hf:HuggingFaceTB/SmolLM2-360M-Instruct

.PHONY: run dashboard test test-real lint benchmark constraints

run: .venv/installed
	@$(BIN)/cannonade run default-tests $(MODELS)

dashboard: .venv/installed
	@$(BIN)/cannonade dashboard

test: lint
	$(BIN)/pytest -n 2 --dist worksteal

# Needs ollama, llama-server, chromium, strace and ip on PATH.
test-real: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m real

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs Linux and micromamba. See docs/performance.md.
benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks.side_by_side

# Upgrades every pinned version.
constraints: | $(LOCAL_UV)
	$(UV) pip compile pyproject.toml --extra dev --universal --upgrade --python-version $(PYTHON_VERSION) \
		--no-annotate --custom-compile-command "make constraints" --quiet --output-file constraints.txt

# A system Python may have an old pip, no pip or no venv. Outside the checkout, since pyenv obeys .python-version.
PIP_INSTALL_UV := install uv --quiet --ignore-requires-python --only-binary uv
.tools/uv/bin/uv:
	@echo "Installing uv into .tools/uv."
	@cd / && target="$(CURDIR)/.tools/uv" && { \
		$(PYTHON) -m pip $(PIP_INSTALL_UV) --upgrade --target "$$target" \
		|| { $(PYTHON) -m venv --clear "$$target" \
			&& "$$target/bin/pip" install --quiet --upgrade "pip<22; python_version < '3.8'" \
			&& "$$target/bin/pip" $(PIP_INSTALL_UV); } \
		|| curl -fsSL https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL="$$target/bin" sh; }
	@test -x $@ || { echo "Cannot install uv. Install it (https://docs.astral.sh/uv/), then run make again."; exit 1; }

# A .venv without this marker was made by another installer or for another Python, and is replaced.
.venv/python-$(PYTHON_VERSION): | $(LOCAL_UV)
	$(UV) venv --clear --python $(PYTHON_VERSION) .venv
	@touch $@

.venv/installed: .venv/python-$(PYTHON_VERSION) pyproject.toml constraints.txt | $(LOCAL_UV)
	@echo "Installing into .venv: about 7 GB the first time. Compiling the bytecode at the end takes a minute or two."
	$(INSTALL) --editable .
	@$(BIN)/python -m compileall -q cannonade
	@touch $@

.venv/installed-dev: .venv/installed | $(LOCAL_UV)
	$(INSTALL) --editable ".[dev]"
	@touch $@
