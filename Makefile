CARGO ?= cargo
PYTHON ?= python3
FEATURES ?= cli,sprs

# POCL compiles a program's kernels on one core, so two test programs run at once, the longest first.
SLOW_TESTS = conv sparse xray base fft
OTHER_TESTS = $(filter-out $(SLOW_TESTS) common distributed,$(notdir $(wildcard tests/*))) large leaks process
# ONLY keeps the tests whose names hold that text.
TEST = MAKEFLAGS= $(CARGO) test --features $(FEATURES) $(ONLY)

.PHONY: demo test test-all unit-tests doc-tests test-mpi bench lint package oclgrind opencl mpi

demo: opencl
	$(CARGO) run --release --features cli -- demo

test: opencl
	$(TEST) --no-run
	@$(MAKE) --no-print-directory -j2 $(addprefix tests-of-,$(SLOW_TESTS)) doc-tests $(addprefix tests-of-,$(OTHER_TESTS)) unit-tests

# Every plan, and not only the default ones.
test-all:
	@CLATHRA_TEST_ALL=1 $(MAKE) --no-print-directory test IGNORED='-- --include-ignored'

tests-of-%:
	$(TEST) --test $* $(IGNORED)

unit-tests:
	$(TEST) --lib --bins

doc-tests:
	$(TEST) --doc

# On this machine alone, with one to four ranks.
test-mpi: opencl mpi
	$(CARGO) test --all-features --test distributed
	OMPI_MCA_btl=self OMPI_MCA_ess_singleton_isolated=1 $(CARGO) run --all-features --example distributed_cg
	$(CARGO) test --all-features --doc distributed

# Needs the peers that docs/benchmarks.md lists.
bench: opencl
	$(PYTHON) benches/compare.py $(ARGS)

lint: mpi
	$(CARGO) fmt --check
	$(CARGO) clippy --all-targets --all-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --no-deps --all-features
	$(PYTHON) -m ruff check benches
	$(PYTHON) -m ruff format --check benches
	$(PYTHON) -m mypy benches

# Needs a clean checkout.
package: opencl mpi
	for feature in '' io sprs cli mpi; do $(CARGO) clippy --no-default-features --features "$$feature" -- -D warnings || exit; done
	bash .ci/package

oclgrind: opencl mpi
	bash .ci/oclgrind

# Installs an OpenCL loader and runtime if none is found.
opencl:
	@bash .ci/opencl

mpi:
	@bash .ci/mpi
