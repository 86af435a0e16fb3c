#!/bin/sh
# Usage: cuda_trial.sh BUILD [NVCC...]
# Prints 1 if the toolkit can build the plug-in. Otherwise prints 0, and says why on standard error.
# A success is remembered until the toolkit, the C++ compiler or the C library changes.
set -u

trial=$1/cuda-trial
shift
[ $# -gt 0 ] || { echo 0 && exit; }

leave_out() {
    printf 'Leaving out the CUDA plug-in: %s\n' "$1" >&2
    echo 0
    exit
}

version=$("$@" --version 2>&1) || leave_out "$* does not run: $version"
major=$(echo "$version" | sed -n 's/.*release \([0-9]*\).*/\1/p')
[ "${major:-0}" -ge 13 ] || leave_out "it needs CUDA 13 or later, and $* is of CUDA ${major:-unknown}."

tools="$* $version $(c++ --version 2>&1) $(getconf GNU_LIBC_VERSION 2>&1)"
if [ "$tools" != "$(cat "$trial/passed" 2>/dev/null)" ]; then
    mkdir -p "$trial"
    printf '#include <math.h>\n__global__ void trial(float *x) { *x = rsqrtf(*x); }\n' >"$trial/kernel.cu"
    "$@" -std=c++17 -arch=sm_80 -cudart shared -cudadevrt none -shared -Xcompiler -fPIC "$trial/kernel.cu" \
        -o "$trial/kernel.so" >"$trial/log" 2>&1 ||
        leave_out "$* cannot build a trial kernel. $trial/log begins:
$(head -n 5 "$trial/log")"
    echo "$tools" >"$trial/passed"
fi
echo 1
