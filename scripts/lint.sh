#!/usr/bin/env bash
# Runs clang-format on all C and C++, clang-tidy on all C++, ruff on all Python, and mypy on the package.
# The release preset must be configured.
set -euo pipefail
cd "$(dirname "$0")/.."

# A release's frozen files stay as they were.
sources() {
  git ls-files -z --cached --others --exclude-standard '*.cpp' '*.hpp' '*.cu' '*.cuh' '*.c' '*.h' ':!tests/released/[0-9]*'
}

if [ "${1:-}" = --fix-format ]; then
  sources | xargs -0 clang-format-19 -i
  build/venv/bin/ruff check --quiet --select I --fix
  build/venv/bin/ruff format --quiet
  exit
fi

build/venv/bin/ruff check --quiet
build/venv/bin/ruff format --quiet --diff
build/venv/bin/mypy
sources | xargs -0 clang-format-19 --dry-run --Werror
cmake --build --preset release --target embedded_kernels
# The preset joins each target's files into one, so the standard headers are read once for each target.
# libstdc++ 12's stable_sort uses a function that it deprecates, and Google Benchmark uses __COUNTER__.
run-clang-tidy-22 -quiet -p build/release -j "${1:-$(nproc)}" -config-file .clang-tidy \
  -extra-arg=-Wno-{unknown-warning-option,deprecated-declarations,c2y-extensions} '\.(cpp|cxx)$'
