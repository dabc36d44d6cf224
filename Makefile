# Every target sets up what it needs. PyBullet has wheels up to Python 3.11, and compiles beyond.
PYTHON ?= $(shell python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3)
BIN := .venv/bin
PROTOC := .venv-protoc/bin/python -m grpc_tools.protoc -I protos protos/adr/v1/*.proto

.PHONY: setup stacks demo test test-all lint format protos check-protos

setup: .venv/installed .venv/installed-trainer

stacks: .venv-mjlab/installed .venv-mjx/installed .venv-oldest/installed

demo: .venv/installed
	$(BIN)/adr demo

test: .venv/installed
	$(BIN)/pytest -m "not slow" --numprocesses auto --maxprocesses 4 --dist worksteal

test-all: setup stacks
	$(BIN)/pytest $(PYTEST_ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

protos: .venv-protoc/installed
	$(PROTOC) --python_out=. --pyi_out=. --grpc_python_out=.

check-protos: .venv-protoc/installed
	out=$$(mktemp -d) && trap 'rm -r "$$out"' EXIT \
	&& $(PROTOC) --python_out=$$out --pyi_out=$$out --grpc_python_out=$$out \
	&& diff -r -x __init__.py -x __pycache__ $$out/adr/v1 adr/v1

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

# For one slow test and one benchmark. PyTorch goes first, so that the pinned build is the one taken.
.venv/installed-trainer: .venv/installed
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet -c constraints.txt -e ".[stable-baselines3]"
	touch $@

# Other people's simulators pin their own versions, so each has an environment with the slim client.
SLIM := $(shell find adr/adapters adr/client adr/core adr/policy adr/v1 -name '*.py')
PYTHON_oldest ?= python3.10
PACKAGES_mjlab := mjlab==1.6.1 torch==2.13.0 "ray[rllib]==2.61.0"
# Brax calls what JAX 0.10 has removed.
PACKAGES_mjx := playground==0.2.0 brax==0.14.2 mujoco-mjx==4.2.0 jax==0.9.2
PACKAGES_oldest := numpy==1.26.4 "gymnasium[mujoco]==1.0.0" mujoco==3.2.7

.venv-%/installed: Makefile services/robot/pyproject.toml adr/__init__.py $(SLIM)
	test -d $(@D) || $(or $(PYTHON_$*),$(PYTHON)) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile $(PACKAGES_$*) ./services/robot
	touch $@

# Apart, because generated code needs a runtime at least as new as its generator: an old
# generator serves the most users, and its own protobuf is too old for the rest.
.venv-protoc/installed: Makefile
	$(PYTHON) -m venv .venv-protoc
	.venv-protoc/bin/pip install --quiet grpcio-tools==1.68.1 protobuf==5.29.6
	touch $@
