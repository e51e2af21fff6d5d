#!/usr/bin/env bash
# Writes the sdist of the last commit to dist/, and from it a tested manylinux wheel for each Python. See docs/releasing.md.
# usage: [JOBS=n] scripts/release.sh [3.12 ...]
set -euo pipefail
cd "$(dirname "$0")/.."

platform=manylinux_2_28_x86_64
dist=$PWD/dist
work=$PWD/build/wheels
toolchain=$work/toolchain
export ABREAST_TOOLCHAIN=$toolchain

fail() {
  echo "$*" >&2
  exit 1
}

# environment <folder> <package>...
environment() {
  micromamba create --quiet --yes --no-rc --override-channels --channel conda-forge --prefix "$@"
}

# copy_licences <folder>: those of the libraries that a wheel carries.
copy_licences() {
  local name unpacked
  sed '1,/^# In a wheel with their licences/d; s/=.*//' "$work/checkout/scripts/release/toolchain.txt" | while read -r name; do
    unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$toolchain/conda-meta/$name"-[0-9]*.json)
    cp -r "$unpacked/info/licenses" "$1/$name"
  done
  cp -r "$work/${versions[0]}/lib/python${versions[0]}"/site-packages/nanobind-*.dist-info/licenses "$1/nanobind"
}

mapfile -t supported < <(git show HEAD:pyproject.toml | sed -n 's/.*"Programming Language :: Python :: \(3\.[0-9]*\)".*/\1/p')
versions=("$@")
[ $# -gt 0 ] || versions=("${supported[@]}")
for version in "${versions[@]}"; do
  [[ " ${supported[*]} " = *" $version "* ]] || fail "There is no wheel for Python $version. Name any of: ${supported[*]}."
done
[ "$(uname -sm)" = "Linux x86_64" ] || fail "Wheels are built on x86-64 Linux, and this is $(uname -sm)."
command -v micromamba >/dev/null || fail "The compiler and the Pythons come from conda-forge. Put micromamba on PATH."
command -v c++ >/dev/null || fail "Testing a wheel needs a C++ compiler, for the CPU device. Install g++."
[ -z "$(git status --porcelain)" ] || echo "Changes that are not committed are left out of this release." >&2

unset PYTHONPATH CMAKE_ARGS CMAKE_PREFIX_PATH CPPFLAGS CXXFLAGS LDFLAGS
rm -rf "$work"
mkdir -p "$work/source" "$work/tested" "$dist"
git clone --quiet --no-checkout . "$work/checkout"
git -C "$work/checkout" switch --quiet --detach "$(git rev-parse HEAD)"

echo "== The toolchain"
environment "$toolchain" --file "$work/checkout/scripts/release/toolchain.txt"
compiler=$toolchain/bin/x86_64-conda-linux-gnu-g++
"$compiler" -dumpspecs >"$toolchain/plain.specs"
"$compiler" -O2 -fPIC -c "$work/checkout/scripts/release/thread_exit.cpp" -o "$toolchain/thread_exit.o"
# GNU libiconv comes with other packages, and its header would hide glibc's.
rm -f "$toolchain/include/iconv.h"
for version in "${versions[@]}"; do
  # The ABI is named so that it is never the free-threaded Python.
  environment "$work/$version" "python=$version" "python_abi=$version=*_cp${version/./}" pip
  "$work/$version/bin/python" -m pip install --quiet --root-user-action ignore \
    --constraint "$work/checkout/requirements-dev.txt" auditwheel build nanobind patchelf pytest pytest-timeout
done

echo "== The sdist"
"$work/${versions[0]}/bin/python" -m build --sdist --outdir "$work/tested" "$work/checkout"
tar -xf "$work"/tested/*.tar.gz -C "$work/source" --strip-components 1
mkdir "$work/source/python/abreast/licenses"
copy_licences "$work/source/python/abreast/licenses"

for version in "${versions[@]}"; do
  echo "== Python $version"
  bin=$work/$version/bin
  # Every Python builds in one folder, so after the first only the bindings are compiled.
  PATH=$toolchain/bin:$PATH CMAKE_BUILD_PARALLEL_LEVEL=${JOBS:-$(nproc)} \
    "$bin/python" -m build --wheel --outdir "$work/$version/built" "$work/source" \
    -Cbuild-dir="$work/objects" -Ccmake.define.CMAKE_TOOLCHAIN_FILE="$work/source/scripts/release/toolchain.cmake"
  PATH=$bin:$PATH LD_LIBRARY_PATH=$toolchain/lib \
    auditwheel repair --plat $platform --only-plat --wheel-dir "$work/$version/repaired" "$work/$version"/built/*.whl
  wheel=$(echo "$work/$version"/repaired/*.whl)
  ABREAST_WHEEL=$wheel "$bin/python" -m pytest -q --timeout 900 "$work/checkout/tests/install/test_install.py" -k a_released_wheel
  mv "$wheel" "$work/tested"
done

echo "== The release"
cp "$work"/tested/* "$dist"
(cd "$work/tested" && sha256sum -- *)
