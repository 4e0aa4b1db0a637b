PYTHON ?= python3

.PHONY: demo test lint

demo: .venv-demo/installed
	.venv-demo/bin/erp-ai demo

test: .venv-test/installed
	@.venv-test/bin/python -m tests.harness all

lint: .venv-test/installed
	npm --prefix tests/js install --no-audit --no-fund
	npm --prefix tests/js run lint
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy

.venv-demo/installed: EXTRA = standalone
.venv-test/installed: EXTRA = dev
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".[$(EXTRA)]"
	touch $@
