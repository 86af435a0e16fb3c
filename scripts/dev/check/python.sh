#!/bin/sh
# Usage: python.sh BUILD ARCHIVE PEERS
# Installs the package in a fresh virtual environment, from a git URL and then from the wheel, and uses each with
# NumPy alone. Then the environment is shown the peers' packages, and pytest runs there.
set -eu

build=$1 archive=$2 peers=$3
root=$(pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
cd "$work"
unset MAKEFLAGS MFLAGS MAKELEVEL BUILD PYTHONPATH LD_LIBRARY_PATH WINNOW_OPENBLAS

quietly() {
    "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2; echo "check-python: this failed: $*" >&2; exit 1; }
}

site_of() {
    "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
}

"$peers/bin/python" -m venv --without-pip env
python=$work/env/bin/python
pip_install() {
    quietly "$peers/bin/pip" --python "$python" install --no-compile "$@"
}

mkdir origin
tar --extract --file "$archive" --strip-components 1 --directory origin
quietly git -C origin init
quietly git -C origin add --all
quietly git -C origin -c user.name=check -c user.email= -c commit.gpgsign=false commit --message Sources
# check-install compiles the engine from such a clone, so here only the extension is.
(
    export CUDA=0 PYTHON_ARCHIVES="$build/libwinnow-lua.a $build/libwinnow.a"
    pip_install "git+file://$work/origin"
)
rm -rf origin
"$python" "$root/spec/python/with_numpy_alone.py"
echo "check-python: the git URL works"

pip_install --force-reinstall --no-deps "$build"/wheels/*.whl
"$python" "$root/spec/python/with_numpy_alone.py" --wheel
echo "check-python: the wheel works"

site_of "$peers" >"$(site_of "$work/env")/peers.pth"
cp -R "$root/spec/python" tests
export WINNOW_TEST_ROOT="$root" WINNOW_TEST_BUILD="$build" TORCHINDUCTOR_CACHE_DIR="$work/inductor"
# PyTorch's threads would otherwise spin on cores that other checks are using.
OMP_WAIT_POLICY=passive "$python" -m pytest --quiet --disable-warnings --tb=short --show-capture=no --basetemp="$work/tmp" tests
