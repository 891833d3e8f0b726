CARGO ?= cargo
PYTHON ?= python3

.PHONY: demo test bench lint oclgrind opencl

demo: opencl
	$(CARGO) run --release --features cli -- demo

test: opencl
	$(CARGO) test --features cli,sprs

# Needs the peers that docs/benchmarks.md lists.
bench: opencl
	$(PYTHON) benches/compare.py $(ARGS)

lint:
	$(CARGO) fmt --check
	$(CARGO) clippy --all-targets --all-features -- -D warnings
	$(CARGO) clippy --no-default-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --no-deps --all-features
	$(PYTHON) -m ruff check benches
	$(PYTHON) -m ruff format --check benches
	$(PYTHON) -m mypy benches

oclgrind: opencl
	bash .ci/oclgrind

# Installs an OpenCL loader and runtime if none is found.
opencl:
	@bash .ci/opencl
