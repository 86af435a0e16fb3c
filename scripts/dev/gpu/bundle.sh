#!/bin/sh
# Packs all that check.sh needs into BUILD/gpu-bundle, for a host with a driver but no Lua, toolkit or network.
# Usage, from the root of a checkout: bundle.sh BUILD
set -eu

build=$1
bundle=$build/gpu-bundle
limit_kib=$((50 * 1024))

rm -rf "$bundle"
mkdir -p "$bundle/build/spec" "$bundle/lib" "$bundle/modules"
for file in winnow winnow.so winnow_cuda.so gpu_peers.so cuda_sharing cuda_streams libwinnow.so.0 spec/dlpack; do
    strip --strip-debug -o "$bundle/build/$file" "$build/$file"
done
find . -maxdepth 1 -name '*.md' -exec cp -t "$bundle" {} +
cp -R docs lua scripts spec "$bundle"
rm -r "$bundle/spec/sim"

# busted, and what it requires.
"$build/winnow" scripts/dev/gpu/modules.lua | while read -r path; do
    cp -RL "$path" "$bundle/modules/"
done

# The specs compare with the CPU's products. OpenBLAS is most of the limit, so it travels compressed.
openblas=$(PATH=$PATH:/sbin ldconfig -p | awk '$1 == "libopenblas.so.0" { print $NF; exit }')
gzip -c <"$openblas" >"$bundle/lib/libopenblas.so.0.gz"

# Every library but the C and C++ runtimes, which must be the host's own because its driver uses them.
find "$bundle" -type f \( -name winnow -o -name '*.so' \) -exec env -u LD_LIBRARY_PATH ldd "$openblas" {} + |
    awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so/ { print $3 }' | sort -u |
    xargs cp -L -t "$bundle/lib"

# So does the plug-in, with its code for each card.
gzip "$bundle/build/winnow_cuda.so"

cat >"$bundle/run" <<'END'
#!/bin/sh
# Checks and times winnow on this machine's GPU, and writes build/gpu-report.txt. --short takes two minutes, not eight.
cd "$(dirname "$0")" || exit 1
[ -e lib/libopenblas.so.0 ] || gzip -d lib/libopenblas.so.0.gz
[ -e build/winnow_cuda.so ] || gzip -d build/winnow_cuda.so.gz
export LUA_PATH="$PWD/modules/?.lua;$PWD/modules/?/init.lua;./?.lua;./?/init.lua" LUA_CPATH="$PWD/modules/?.so"
unset LUA_PATH_5_4 LUA_CPATH_5_4
BUILD=build GPU_LIBRARIES="${GPU_LIBRARIES:+$GPU_LIBRARIES:}$PWD/lib" exec sh scripts/dev/gpu/check.sh "$@"
END
chmod +x "$bundle/run"

size_kib=$(du -sk "$bundle" | cut -f 1)
echo "$bundle holds $((size_kib / 1024)) MiB. Copy it to the GPU host and start its ./run."
[ "$size_kib" -lt "$limit_kib" ] || { echo "That is over the limit of 50 MiB." >&2 && exit 1; }
