#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing for one job.
set -euo pipefail

case "${1:-}" in
  build)
    wanted=(g++ cmake ninja-build libfmt-dev libboost-context-dev libsimdjson-dev libcli11-dev libeigen3-dev libutfcpp-dev
      libsqlite3-dev zlib1g-dev libdw-dev liblz4-dev libzstd-dev
      libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev libopenmpi-dev openmpi-bin
      libgl1 libglu1-mesa libgomp1 libxcursor1 libxft2 libxinerama1)  # these last are for Gmsh's package
    has_python='import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
    "${PYTHON:-python3}" -c "$has_python" 2>/dev/null || wanted+=(python3-dev python3-venv)
    ;;
  lint) wanted=(clang-format-19 clang-tidy-22 git) ;;
  fuzz) wanted=(clang-22 libclang-rt-22-dev) ;;
  docs) wanted=(doxygen) ;;
  browser) wanted=(chromium) ;;
  *)
    echo "usage: $0 build|lint|fuzz|docs|browser" >&2
    exit 2
    ;;
esac

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu, so nothing is installed. The equivalents of these are needed: ${wanted[*]}"
  exit 0
fi

missing=()
for package in "${wanted[@]}"; do
  [ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
if [ "$(id -u)" != 0 ]; then
  if ! command -v sudo >/dev/null; then
    echo "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo)
fi
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
