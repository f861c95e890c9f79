PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo quality test test-deploy lint programs models deploy-tools proto clean

# Serve, segment a real clip over HTTP, and write the overlay under demo/.
demo: .venv/installed
	$(BIN)/python scripts/demo.py

# Score the labelled sets in the folder DATA. OPTIONS go to the benchmark, as in OPTIONS=--variants.
quality: .venv/installed-dev
	@test -n "$(DATA)" || { echo "Name the folder of labelled sets: make quality DATA=FOLDER"; exit 2; }
	@$(BIN)/python -m benchmarks.quality "$(DATA)" $(OPTIONS)

# With --jobs, what the tests need is set up side by side.
test: programs lint models
	@# The tests start some hundred processes, and Python may have been told not to keep what it compiles.
	$(BIN)/python -m compileall -q model_core service tests/support
	$(BIN)/pytest --ignore tests/deploy

# The chart, the Compose file and the images' steps, as far as they run without Docker.
test-deploy: programs models deploy-tools
	PATH="$(CURDIR)/.tools/deploy/bin:$$PATH" $(BIN)/pytest tests/deploy

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

programs:
	scripts/require.sh redis-server chromium

models: .venv/installed-dev
	$(BIN)/maskstream prepare

deploy-tools: .tools/deploy/installed

proto: .venv/installed-dev
	$(BIN)/python -m grpc_tools.protoc -Iproto --python_out=service --pyi_out=service --grpc_python_out=service \
		proto/maskstream/v1/segmenter.proto

clean:
	rm -rf .venv .tools demo

.venv/installed: pyproject.toml
	@command -v $(PYTHON) >/dev/null || { echo "$(PYTHON) was not found. Install it, or try: make PYTHON=PATH"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@# TrackEval asks for the desktop build of OpenCV, which would overwrite the headless one.
	$(BIN)/python -m pip install --quiet --no-deps trackeval==1.3.0
	touch $@

.tools/deploy/installed:
	@command -v micromamba >/dev/null || { echo "These checks get their tools with micromamba. Install it first."; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge \
		kubernetes-helm kubernetes-server kubernetes-client etcd docker-compose prometheus
	touch $@
