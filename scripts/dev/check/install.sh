#!/bin/sh
# Usage: install.sh ARCHIVE
# Installs in a temporary folder from the archive, from a git URL and as a rock, and uses each copy after its
# build tree has been moved away.
set -eu

archive=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
cd "$work"

# Unoptimised builds, which are several times quicker, and nothing from the caller's make or Lua.
unset MFLAGS MAKELEVEL BUILD SANITIZE SIMDE PREFIX DESTDIR LD_LIBRARY_PATH LUA_PATH LUA_CPATH
export MAKEFLAGS="-j$(nproc) CUDA=0 CFLAGS=-O0 KERNEL_FLAGS="
# The three copies hold the same sources, so only the first pays for compiling them.
export PATH="/usr/lib/ccache:$PATH" CCACHE_DIR="$work/ccache" CCACHE_TEMPDIR="$work/ccache"

fail() {
    echo "check-install: $*" >&2
    exit 1
}

quietly() {
    "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2; fail "this failed: $*"; }
}

unpack() {
    mkdir "$1"
    tar --extract --file "$archive" --strip-components 1 --directory "$1"
}

# Usage: check_packing SCRIPT INTERPRETER
check_packing() {
    rm -f packed.npy
    "$2" -e 'local wn = require "winnow"
        wn.save("batch.npy", wn.tensor { { 1, 2, 0 }, { 3, 0, 0 }, { 4, 5, 6 } })
        wn.save("lengths.npy", wn.tensor { 2, 1, 3 })'
    quietly "$2" "$1" batch.npy lengths.npy packed.npy
    packed=$("$2" -e 'print(table.concat(require("winnow").load("packed.npy"):tolist(), " "))')
    [ "$packed" = "1 2 3 4 5 6" ] || fail "$1 packed '$packed'"
}

# Usage: check_host NAME EXPECTED-OUTPUT COMPILER-ARGUMENT...
check_host() {
    name=$1 expected=$2
    shift 2
    quietly cc "$@" -o host
    output=$(./host 2>&1) || fail "the $name host failed: $output"
    [ "$output" = "$expected" ] || fail "the $name host printed '$output'"
}

# shellcheck disable=SC2046
check_hosts() {
    export PKG_CONFIG_PATH="$1/lib/pkgconfig"
    small=$1/share/winnow/examples/host.c
    check_host small "1 -4 3 -8" "$small" $(pkg-config --cflags --libs winnow)
    check_host sanitized "1 -4 3 -8" -fsanitize=address "$small" $(pkg-config --cflags --libs winnow)
    check_host static "1 -4 3 -8" "$small" \
        $(pkg-config --cflags --libs --static winnow | sed 's/-l\(winnow[a-z-]*\)/-l:lib\1.a/g')
    if ldd host | grep -q libwinnow; then fail "the static host loads a shared libwinnow"; fi

    echo '#include <stdio.h>
        #include <winnow.h>
        int main(void) { puts(wn_dtype_name(WN_INT8)); }' >engine.c
    check_host engine int8 -Wl,--no-as-needed engine.c $(pkg-config --cflags --libs winnow-engine)
    if ldd host | grep -q liblua; then fail "a host of the engine alone loads Lua"; fi
}

check_prefix() {
    for file in share/man/man1/winnow.1 share/doc/winnow/LICENSE share/winnow/types/winnow.lua; do
        [ -s "$1/$file" ] || fail "$file was not installed"
    done
    check_packing "$1/share/winnow/pack.lua" "$1/bin/winnow"
    (
        export LUA_CPATH="$1/lib/lua/5.4/?.so"
        check_packing "$1/share/winnow/pack.lua" lua5.4
    )
    check_hosts "$1"
}

check_nothing_left() {
    left=$(find "$1" ! -type d -o -name '*winnow*' -path "$1/*")
    [ -z "$left" ] || fail "uninstalling left $left"
}

# The manual's own command.
check_host_in_tree() {
    (cd "$1" && quietly sh -c "$(grep -A 1 '^cc scripts/examples/host.c' docs/embedding.md)")
    [ "$("$1/host")" = "1 -4 3 -8" ] || fail "the host that was built against the tree does not work"
}

from_archive() {
    unpack unpacked
    quietly make -C unpacked install PREFIX="$work/from-archive"
    check_host_in_tree unpacked
    mv unpacked unpacked.moved
    check_prefix "$work/from-archive"
    quietly make -C unpacked.moved uninstall PREFIX="$work/from-archive"
    check_nothing_left "$work/from-archive"
    echo "check-install: the archive works"
}

# Staged in DESTDIR and then put in place, as a package is. The archive holds just the tracked files.
from_git() {
    unpack origin
    quietly git -C origin init
    quietly git -C origin add --all
    quietly git -C origin -c user.name=check -c user.email= -c commit.gpgsign=false commit --message Sources
    quietly git clone "file://$work/origin" cloned
    quietly make -C cloned install DESTDIR="$work/stage" PREFIX="$work/from-git"
    [ ! -e from-git ] || fail "install wrote outside DESTDIR"
    mv "stage$work/from-git" from-git
    mv cloned cloned.moved
    check_prefix "$work/from-git"
    mv from-git "stage$work/from-git"
    quietly make -C cloned.moved uninstall DESTDIR="$work/stage" PREFIX="$work/from-git"
    check_nothing_left "$work/stage$work/from-git"
    echo "check-install: the git URL works"
}

# LuaRocks keeps a cache under HOME.
rocks() {
    HOME=$work XDG_CACHE_HOME=$work/cache luarocks --lua-version 5.4 --tree "$work/rocks" "$@"
}

from_rock() {
    unpack rock
    (cd rock && quietly rocks make CC=cc CFLAGS=-O0)
    mv rock rock.moved
    (
        export LUA_CPATH="$work/rocks/lib/lua/5.4/?.so"
        check_packing rock.moved/scripts/pack.lua lua5.4
    )
    quietly rocks remove winnow
    [ -z "$(find rocks -name 'winnow*')" ] || fail "removing the rock left files behind"
    echo "check-install: the rock works"
}

from_archive
from_git
from_rock
