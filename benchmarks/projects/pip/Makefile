.PHONY: install test

install: .venv
	.venv/bin/pip install -e ".[test]"

test:
	.venv/bin/pytest

.venv:
	python3 -m venv .venv
