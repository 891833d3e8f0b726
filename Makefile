CARGO ?= cargo
PYTHON ?= .venv/bin/python
FEATURES ?= cli,sprs

# POCL compiles a program's kernels on one core, so two test programs run at once, the longest first.
SLOW_TESTS = conv base sparse xray fft
OTHER_TESTS = $(filter-out $(SLOW_TESTS) common distributed python,$(notdir $(wildcard tests/*))) large leaks process
# ONLY keeps the tests whose names hold that text.
TEST = MAKEFLAGS= $(CARGO) test --features $(FEATURES) $(ONLY)

.PHONY: demo test test-all rust-tests unit-tests doc-tests python-tests test-mpi wheel install-wheel bench lint package \
	oclgrind cross hosts rusticl fuzz opencl mpi venv

demo: opencl
	$(CARGO) run --release --features cli -- demo

test: opencl install-wheel
	$(TEST) --no-run
	@$(MAKE) --no-print-directory -j2 python-tests rust-tests

# The Rust tests with every plan, and not only the default ones.
test-all: opencl
	$(TEST) --no-run
	@CLATHRA_TEST_ALL=1 $(MAKE) --no-print-directory -j2 rust-tests IGNORED='-- --include-ignored'

rust-tests: $(addprefix tests-of-,$(SLOW_TESTS)) doc-tests $(addprefix tests-of-,$(OTHER_TESTS)) unit-tests

# pytest exits with 5 if ONLY matches no test.
python-tests:
	$(PYTHON) -m pytest $(if $(ONLY),-k '$(ONLY)' || [ $$? = 5 ])

wheel: venv
	.venv/bin/maturin build --release --out dist

# An unoptimised wheel, for the tests.
install-wheel: venv
	rm -rf target/wheels
	.venv/bin/maturin build --quiet --strip --out target/wheels
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --force-reinstall --no-deps target/wheels/*.whl

tests-of-%:
	$(TEST) --test $* $(IGNORED)

unit-tests:
	$(TEST) --lib --bins

doc-tests:
	$(ONE_RANK) $(TEST) --doc

# An example or a doctest that starts MPI is a job of one rank, which needs no network.
ONE_RANK = OMPI_MCA_btl=self OMPI_MCA_ess_singleton_isolated=1

# On this machine alone, with one to four ranks.
test-mpi: opencl mpi
	$(CARGO) test --all-features --test distributed
	$(ONE_RANK) $(CARGO) run --all-features --example distributed_cg
	$(ONE_RANK) $(CARGO) test --all-features --doc distributed

# Needs the peers that docs/benchmarks.md lists.
bench: opencl venv
	$(PYTHON) benches/compare.py $(ARGS)

lint: mpi venv
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets --all-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --no-deps --all-features
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check benches src tests
	$(PYTHON) -m mypy src/python/clathra benches

# Needs a clean checkout.
package: opencl mpi venv
	for feature in '' io sprs cli mpi; do $(CARGO) clippy --no-default-features --features "$$feature" -- -D warnings || exit; done
	bash .ci/package

oclgrind: opencl mpi
	bash .ci/oclgrind

cross: opencl
	FEATURES=$(FEATURES) bash .ci/cross

hosts:
	bash .ci/hosts

fuzz: opencl
	bash fuzz/run $(ARGS)

rusticl: opencl
	bash .ci/rusticl

# Installs an OpenCL loader and runtime if none is found.
opencl:
	@bash .ci/opencl

mpi:
	@bash .ci/mpi

venv:
	@bash .ci/python
