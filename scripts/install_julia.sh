#!/usr/bin/env bash
# Installs conda-forge's Julia in build/julia, where `make` finds it.
set -euo pipefail
cd "$(dirname "$0")/.."

[ ! -x build/julia/bin/julia ] || exit 0
if ! command -v micromamba >/dev/null; then
  echo "This needs micromamba. Install that, or put any Julia from 1.10 on PATH." >&2
  exit 1
fi
echo "Installing Julia"
micromamba create --yes --quiet --prefix "$PWD/build/julia" --override-channels --channel conda-forge julia=1.12
