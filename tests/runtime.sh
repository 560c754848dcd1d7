#!/bin/sh
# usage: sh tests/runtime.sh [git]
# Installs the runtime of the last commit beside JAX and the oldest Keras that it declares, and nothing else of ours.
set -eu
checkout=$(pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "$checkout" source
package=./source/modern_opt
[ "${1:-}" = git ] && package="git+file://$checkout#subdirectory=modern_opt"
oldest=$(sed -n 's/.*"keras>=\([0-9.]*\).*/\1/p' source/modern_opt/pyproject.toml)
"$checkout/${VENV:-.venv}/bin/python" -m venv clean
clean/bin/python -m pip install --quiet --disable-pip-version-check --no-compile "$package" "keras==$oldest" jax \
  pytest hypothesis
mv source/tests source/pyproject.toml .
rm -rf source
KERAS_BACKEND=jax clean/bin/python -m pytest -q --all tests/modern_opt/test_runtime.py
KERAS_BACKEND=jax clean/bin/python -m pytest -q tests/modern_opt/test_contract.py
