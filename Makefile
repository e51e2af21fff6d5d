# Each target first installs what it lacks, on Debian or Ubuntu.
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
PYTHON ?= python3

# The one that scripts/install_julia.sh installs, else the one on PATH.
JULIA ?= $(firstword $(wildcard $(CURDIR)/build/julia/bin/julia) $(shell command -v julia))
RUN_JULIA = ABREAST_LIBRARY=$(CURDIR)/build/release/libabreast.so ABREAST_CACHE_DIR=$(CURDIR)/build/kernel-cache \
  JULIA_DEPOT_PATH=$(CURDIR)/build/julia-depot: $(JULIA) --startup-file=no --project=julia/Abreast.jl
NO_JULIA := there is no Julia here. Put 1.10 or later on PATH, or run scripts/install_julia.sh.

VENV := build/venv
# The package as it is in the source tree, with the release build's bindings.
RUN_PYTHON := PYTHONPATH=$(CURDIR)/build/release/python ABREAST_CACHE_DIR=$(CURDIR)/build/kernel-cache $(VENV)/bin/python

.PHONY: demo test test-julia test-gpu test-install sanitize fuzz lint format stubs freeze bench bench-julia bench-explain bench-profile docs wheel release install configure packages clean

demo: configure
	cmake --build --preset release -j $(JOBS) --target _core examples abreast_command
	@scripts/demo.sh

test: configure
	cmake --build --preset release -j $(JOBS)
	ctest --preset release -j $(JOBS)
	$(RUN_PYTHON) -m pytest -q
	$(MAKE) test-julia

# On the CPU device, with the fake driver for captured launches. Under test-gpu, on the GPU too.
test-julia: configure
ifeq ($(JULIA),)
	@echo "Abreast.jl was NOT tested: $(NO_JULIA)"
else
	cmake --build --preset release -j $(JOBS) --target abreast fake_cuda
	ABREAST_DEVICE=cpu ABREAST_REQUIRE_GPU=1 LD_LIBRARY_PATH=$(CURDIR)/build/release/tests/c_api/fake$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH} \
	  $(RUN_JULIA) --threads=4 -O0 julia/Abreast.jl/test/runtests.jl
	ABREAST_DEVICE=cpu $(RUN_JULIA) --threads=2 -O0 tests/released/released.jl
	test "$$ABREAST_REQUIRE_GPU" != 1 || ABREAST_DEVICE=cuda $(RUN_JULIA) --threads=4 julia/Abreast.jl/test/runtests.jl
endif

# The same beside CuPy, PyTorch, Numba and PyCUDA. Nothing may skip for lack of them or of a GPU.
test-gpu: $(VENV)/gpu.stamp
	ABREAST_REQUIRE_GPU=1 $(MAKE) test

# Builds the package twice over, so it is apart from `test`. INSTALL_TESTS=test_the_sdist picks one by its name.
INSTALL_TESTS ?=
test-install: configure
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(VENV)/bin/python -m pytest -q --timeout 900 tests/install -k '$(INSTALL_TESTS)'

sanitize: packages
	set -e; for preset in asan tsan; do \
	  cmake --preset $$preset $(CMAKE_FLAGS); \
	  cmake --build --preset $$preset -j $(JOBS); \
	  ctest --preset $$preset -j $(JOBS); \
	done

# With FUZZ=-max_total_time=600 it searches for that long.
FUZZ ?= -seed=1 -runs=4000
fuzz: $(VENV)/dev.stamp
	scripts/install_packages.sh fuzz
	cmake --preset fuzz $(CMAKE_FLAGS)
	cmake --build --preset fuzz -j $(JOBS)
	$(VENV)/bin/python tests/fuzz/write_seeds.py build/fuzz/corpus
	build/fuzz/tests/fuzz/explain_fuzzer -timeout=20 -max_len=65536 -artifact_prefix=build/fuzz/ -verbosity=0 $(FUZZ) build/fuzz/corpus
	mkdir -p build/fuzz/ptx
	cp tests/fuzz/*.ptx tests/fuzz/*.fatbin tests/kernels/batching/*.ptx src/cuda/*.ptx build/fuzz/ptx
	build/fuzz/tests/fuzz/ptx_fuzzer -timeout=20 -max_len=16384 -artifact_prefix=build/fuzz/ -verbosity=0 $(FUZZ) build/fuzz/ptx

lint: configure
	scripts/install_packages.sh lint
	scripts/lint.sh $(JOBS)

format: $(VENV)/dev.stamp
	scripts/install_packages.sh lint
	scripts/lint.sh --fix-format

stubs: configure
	cmake --build --preset release -j $(JOBS) --target _core
	$(RUN_PYTHON) scripts/write_stubs.py python/abreast/_core.pyi

# Keeps this version's public surface in tests/released, for later versions to be held to.
freeze: configure
	@test -n "$(JULIA)" || { echo "Nothing was frozen: $(NO_JULIA)"; exit 1; }
	cmake --build --preset release -j $(JOBS) --target abreast _core
	ABREAST_DEVICE=cpu $(RUN_PYTHON) tests/released/freeze.py env $(RUN_JULIA)

bench: configure
	cmake --build --preset release -j $(JOBS) --target benchmarks _core abreast_command
	build/release/bench/host_cost
	$(MAKE) bench-julia
	ABREAST_DEVICE=cpu $(RUN_PYTHON) bench/python/covariance.py
	@test -x build/release/bench/gpu_bench || { echo "The GPU benchmarks' baselines need nvcc. Install a CUDA 13 toolkit."; exit 1; }
	@test -x build/release/bench/halo_bench || echo "The halo's baseline needs MPI and NCCL's header. Set NCCL_HOME."
	$(MAKE) $(VENV)/gpu.stamp
	@status=0; build/release/bench/gpu_bench || status=1; build/release/bench/halo_bench || status=1; \
	  $(RUN_PYTHON) bench/python/main.py || status=1; $(RUN_PYTHON) bench/python/solver.py || status=1; \
	  $(RUN_PYTHON) bench/python/replay.py || status=1; $(RUN_PYTHON) bench/python/covariance.py || status=1; \
	  $(RUN_PYTHON) bench/run.py build/release/bin/abreast build/release/bench/unchanged || status=1; \
	  $(RUN_PYTHON) bench/whole_programs.py build/release/bin/abreast build/release/bench docs/whole_programs.svg || status=1; \
	  $(RUN_PYTHON) bench/python/census.py || status=1; exit $$status

bench-julia: configure
ifeq ($(JULIA),)
	@echo "Abreast.jl was NOT measured: $(NO_JULIA)"
else
	cmake --build --preset release -j $(JOBS) --target launch_cost
	$(RUN_JULIA) bench/launch_cost.jl build/release/bench/launch_cost
endif

bench-explain: configure $(VENV)/hta.stamp
	cmake --build --preset release -j $(JOBS) --target abreast_command pretend_solver pretend_cuda
	$(VENV)/bin/python bench/explain.py build/release/bin/abreast build/hta/bin/python $(TRACE); status=$$?; \
	  $(VENV)/bin/python bench/long_traces.py build/release && exit $$status

bench-profile: configure $(VENV)/gpu.stamp
	cmake --build --preset release -j $(JOBS) --target cause_programs benchmarks _core abreast_command
	$(RUN_PYTHON) bench/profile_causes.py build/release/bench/causes build/profiled; status=$$?; \
	  $(RUN_PYTHON) bench/predictions.py build/release/bin/abreast build/release/bench/unchanged build/predicted || status=1; \
	  $(RUN_PYTHON) bench/profile_cost.py && exit $$status

# A broken link or anchor fails it. `make test` runs the pages' snippets.
docs: configure $(VENV)/docs.stamp
	scripts/install_packages.sh docs
	cmake --build --preset release -j $(JOBS) --target _core
	$(RUN_PYTHON) -m sphinx --quiet --fail-on-warning --fresh-env --conf-dir docs/site --doctree-dir build/doctrees . build/site
	@echo "The manual is in build/site/index.html."

release:
	scripts/release.sh

# auditwheel puts simdjson, SQLite, LZ4, zstd and libdw inside it.
wheel: $(VENV)/dev.stamp
	rm -rf build/wheel
	$(VENV)/bin/python -m build --wheel --outdir build/wheel
	PATH=$(CURDIR)/$(VENV)/bin:$$PATH auditwheel repair --wheel-dir dist build/wheel/*.whl

install: configure
	cmake --build --preset release -j $(JOBS) --target abreast abreast_command
	cmake --install build/release --prefix $(PREFIX)

configure: $(VENV)/dev.stamp
	cmake --preset release -DABREAST_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/bin/python $(CMAKE_FLAGS)

packages:
	PYTHON=$(PYTHON) scripts/install_packages.sh build

$(VENV)/dev.stamp: requirements-dev.txt examples/fem/requirements.txt | packages
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	touch $@

$(VENV)/gpu.stamp: requirements-gpu.txt $(VENV)/dev.stamp
	$(VENV)/bin/pip install -r $<
	touch $@

$(VENV)/docs.stamp: requirements-docs.txt $(VENV)/dev.stamp
	$(VENV)/bin/pip install --quiet -r $<
	touch $@

$(VENV)/hta.stamp: $(VENV)/dev.stamp
	$(PYTHON) -m venv build/hta
	build/hta/bin/pip install --quiet HolisticTraceAnalysis==0.5.0
	touch $@

clean:
	rm -rf build
