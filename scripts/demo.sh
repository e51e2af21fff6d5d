#!/usr/bin/env bash
# Shows the three ways in, as far as this machine allows. `make demo` builds what it needs.
set -euo pipefail
cd "$(dirname "$0")/.."

built=build/release
python=build/venv/bin/python
export PYTHONPATH=$PWD/$built/python ABREAST_CACHE_DIR=$PWD/build/kernel-cache

show() {
  echo "\$ $*"
  "$@"
}

has_gpu=false has_cupy=false
$python -c 'import abreast; exit(not abreast.device_info().is_gpu)' 2>/dev/null && has_gpu=true
$has_gpu && $python -c 'import cupy' 2>/dev/null && has_cupy=true

echo "== 1. Change nothing: abreast run"
if $has_gpu && cmake --build --preset release --target unchanged_stencil >/dev/null 2>&1; then
  echo "A C++ stencil prints a digest of its results, and its seconds."
  show $built/bench/unchanged/stencil
  show $built/bin/abreast run -- $built/bench/unchanged/stencil
elif $has_cupy; then
  show $python examples/tutorial/slow.py
  show $built/bin/abreast run -- $python examples/tutorial/slow.py
else
  echo "Its gain needs a GPU, and nvcc or CuPy for a program to try. Here it only runs the program."
  show $built/bin/abreast run -- echo hello
fi

echo
echo "== 2. Change one line: @ab.replay"
if $has_cupy; then
  show $python examples/tutorial/slow.py
  show $python examples/tutorial/fast.py
else
  echo "Its gain needs a GPU, and CuPy in build/venv. This is what the tutorial changes in its script:"
  diff examples/tutorial/{slow,fast}.py || true
fi

echo
echo "== 3. Write with the runtime"
show $python examples/python/quick_start.py
for example in quick_start two_datasets dot_products instances threads cpu_beside_gpu time_loop; do
  show $built/examples/$example
done

echo
echo "== Why did it not overlap? This trace was recorded on an H100."
show $built/bin/abreast explain examples/traces/stalled_solver.json.gz --html build/stalled_solver.html
echo
echo "Its timeline is in build/stalled_solver.html."
