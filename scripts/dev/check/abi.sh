#!/bin/sh
# Usage: abi.sh BUILD
# Holds today's headers and libraries to each commit of spec/releases.txt: its functions must be exported, with
# the same types; its constants must have the same values; and hosts built with its headers must run.
# No old engine is compiled, since the headers say all that a host can know.
set -eu

build=$(cd "$1" && pwd)
work=$build/abi
lua_flags=$(pkg-config --cflags --libs "${LUA_PACKAGE:-lua5.4}")
passed=0 failed=0

check() {
    what=$1
    shift
    if "$@" >"$work/log" 2>&1; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "FAIL $what"
        cat "$work/log"
    fi
}

# Usage: compile TREE ARGUMENT...
compile() {
    tree=$1
    shift
    # shellcheck disable=SC2086
    ${CC:-cc} -std=c11 -D_GNU_SOURCE -pthread -I"$tree/tensor" -I"$tree/vm" "$@" $lua_flags
}

# Writes the names that the release promises, and two programs that use each.
list_names() {
    echo '#include <winnow_lua.h>' | tee "$old/types.c" "$old/constants.c" >"$old/all.c"
    compile "$old" -E -P "$old/all.c" | tr '\n' ' ' >"$old/declared"
    grep -oE 'visibility\("default"\)\)\)[^(;]*\(' "$old/declared" | sed -E 's/.*[ *]([a-z0-9_]+)\($/\1/' |
        sort -u >"$old/functions"
    [ -s "$old/functions" ]
    # A variable that points to a function has all of its types, and needs no body.
    sed 's/.*/__typeof__(&) *type_of_&;/' "$old/functions" >>"$old/types.c"
    {
        echo '#include <stdio.h>'
        echo 'int main(void) {'
        {
            grep -oE '\bWN_[A-Z0-9_]+' "$old/declared"
            compile "$old" -E -dM "$old/all.c" | sed -nE 's/^#define (WN_\w+) [^_" ].*/\1/p'
        } | sort -u | sed 's/.*/printf("& %lld\\n", (long long)(&));/'
        echo '}'
    } >>"$old/constants.c"
}

same_types() {
    compile "$old" -g -shared -fPIC "$old/types.c" -o "$old/released.so" &&
        compile . -g -shared -fPIC "$old/types.c" -o "$old/today.so" &&
        abidiff --no-default-suppression --fail-no-debug-info "$old/released.so" "$old/today.so"
}

same_constants() {
    compile "$old" "$old/constants.c" -o "$old/released" && "$old/released" >"$old/released.txt" &&
        compile . "$old/constants.c" -o "$old/today" && "$old/today" | diff "$old/released.txt" -
}

all_exported() {
    nm --dynamic --defined-only --format=just-symbols "$build/libwinnow.so.0" "$build/libwinnow-lua.so.0" |
        sed 's/@.*//' | sort -u >"$old/exported"
    ! comm -23 "$old/functions" "$old/exported" | grep .
}

# The host must also still compile with today's headers.
host_runs() {
    compile . -fsyntax-only -Werror=implicit-function-declaration -Werror=incompatible-pointer-types "$old/$1" &&
        compile "$old" "$old/$1" -o "$old/host" -L"$build" -Wl,-rpath,"$build" -lwinnow-lua -lwinnow &&
        GLIBC_TUNABLES=glibc.malloc.tcache_count=0 "$old/host" --all
}

rm -rf "$work"
while read -r release; do
    old=$work/$release
    mkdir -p "$old"
    git archive --output "$old.tar" "$release" tensor vm spec/hosts scripts/examples ||
        { echo "This check needs a clone with the history up to $release." >&2 && exit 1; }
    tar --extract --file "$old.tar" --directory "$old"
    list_names
    check "a type or a signature differs from $release" same_types
    check "a constant differs from $release" same_constants
    check "a function of $release is not exported" all_exported
    for host in scripts/examples/host.c spec/hosts/buffers.c spec/hosts/dlpack.c spec/hosts/states.c; do
        check "$host of $release" host_runs $host
    done
done <spec/releases.txt

echo "abi: $passed passed, $failed failed"
[ "$failed" = 0 ] && [ "$passed" -gt 0 ]
