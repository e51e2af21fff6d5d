# Each target first installs what it lacks, on Debian or Ubuntu.
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
EXAMPLES := quick_start two_datasets instances threads cpu_beside_gpu time_loop

.PHONY: demo test sanitize lint format bench install configure clean

demo: configure
	cmake --build --preset release -j $(JOBS) --target examples
	@set -e; for example in $(EXAMPLES); do echo "== $$example"; build/release/examples/$$example; done

test: configure
	cmake --build --preset release -j $(JOBS)
	ctest --preset release -j $(JOBS)

sanitize:
	scripts/install_packages.sh build
	set -e; for preset in asan tsan; do \
	  cmake --preset $$preset $(CMAKE_FLAGS); \
	  cmake --build --preset $$preset -j $(JOBS); \
	  ctest --preset $$preset -j $(JOBS); \
	done

lint: configure
	scripts/install_packages.sh lint
	scripts/lint.sh $(JOBS)

format:
	scripts/install_packages.sh lint
	scripts/lint.sh --fix-format

bench: configure
	cmake --build --preset release -j $(JOBS) --target benchmarks
	build/release/bench/host_cost
	@test -x build/release/bench/gpu_bench || { echo "The GPU benchmarks' baselines need nvcc. Install a CUDA 13 toolkit."; exit 1; }
	build/release/bench/gpu_bench

install: configure
	cmake --build --preset release -j $(JOBS) --target abreast
	cmake --install build/release --prefix $(PREFIX)

configure:
	scripts/install_packages.sh build
	cmake --preset release $(CMAKE_FLAGS)

clean:
	rm -rf build
