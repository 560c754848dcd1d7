#!/bin/sh
# usage: sh tests/install.sh PYTHON wheel|sdist|git
# Installs the last commit in a clean environment, and converts a checkpoint away from the checkout.
# PYTHON needs the `build` package.
set -eu
python=$1
checkout=$(pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

if [ "$2" = git ]; then
  package=git+file://$checkout
else
  git clone --quiet "$checkout" source
  "$python" -m build "--$2" --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }
  package=$(echo dist/*)
fi
"$python" -m venv clean
clean/bin/python -m pip install --quiet --disable-pip-version-check --no-compile "$package"
rm -rf source

for name in legacy_opt modern_opt migration; do
  test -f clean/lib/python*/site-packages/$name/py.typed
done
cp "$checkout/examples/waves_2018.h5" .
clean/bin/keras-migrate --version
clean/bin/keras-migrate convert waves_2018.h5 >report.txt
grep '^verified' report.txt
