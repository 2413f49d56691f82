PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

# Without cached bytecode, every process takes several times as long to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test quick lint benchmark-peers up down password

run: .venv/.service
	$(BIN)/tailgauge serve $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

# The maths, the reader and the embedded API, without the tests that start services of their own.
quick: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile -k 'not celery' \
	  tests/risk tests/datasets tests/features tests/reports $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark-peers: .venv/.dev
	$(INSTALL) --editable '.[benchmark]'

up: password
	docker compose build
	docker compose run --rm api keys create --name first --if-none
	docker compose up --detach --wait

down:
	docker compose down

password:
	@umask 077 && grep -qs '^POSTGRES_PASSWORD=' .env || \
	  printf '\nPOSTGRES_PASSWORD=%s\n' "$$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')" >> .env

# The platforms for which every pinned package has a wheel.
SUPPORTED := (3, 11) <= sys.version_info < (3, 15) and \
  (sys.platform == "linux" or (sys.platform, platform.machine()) == ("darwin", "arm64"))

$(BIN)/uv:
	@$(PYTHON) -c 'import platform, sys; sys.exit(None if $(SUPPORTED) else \
	  "Tailgauge needs Python 3.11 to 3.14 (make PYTHON=...), on Linux or an Apple silicon Mac. " \
	  "Elsewhere, use `make up` or WSL.")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

.venv/.service: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable .
	touch $@

.venv/.dev: pyproject.toml client/pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[dev]' --editable client
	touch $@
