#!/bin/sh
# Installs the existing $BUILD in a temporary folder. Its interpreter, module and library must each find the
# installed plug-in and no other, which runs on the simulator.
set -eu

prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT
trap 'exit 1' INT TERM
make --silent install BUILD="$BUILD" DESTDIR= PREFIX="$prefix"

echo '#include <winnow.h>
    int main(void) { return !wn_device_available(wn_context_new(), WN_CUDA); }' >"$prefix/host.c"
# shellcheck disable=SC2046
cc "$prefix/host.c" $(PKG_CONFIG_PATH="$prefix/lib/pkgconfig" pkg-config --cflags --libs winnow-engine) \
    -o "$prefix/host"

runpath=$(LC_ALL=C readelf --dynamic "$prefix/lib/winnow/winnow_cuda.so" | sed -n 's|.*RUNPATH.*\[\(/.*\)\]|\1|p')
[ -e "$runpath/libcudart.so" ] || { echo "check-install: no CUDA runtime is at the RUNPATH '$runpath'" >&2; exit 1; }

LD_LIBRARY_PATH=$(realpath "$BUILD/sim")
export LD_LIBRARY_PATH LUA_CPATH="$prefix/lib/lua/5.4/?.so"
sum='assert(require("winnow").arange(4, { device = "cuda" }):sum() == 10)'
"$prefix/bin/winnow" -e "$sum"
lua5.4 -e "$sum"
"$prefix/host"

rm "$prefix/lib/winnow/winnow_cuda.so"
"$prefix/bin/winnow" -e 'assert(not wn.cuda.is_available(), "another plug-in was found")'
echo "check-install: the installed plug-in is found"
