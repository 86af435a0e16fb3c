#!/bin/sh
# Runs the specs on the GPU, then compute-sanitizer, then the timings, and writes one report.
# Run it from the root of a checkout or a bundle. BUILD names the build folder, PYTHON a Python that may have
# PyTorch, SPECS the spec files, BUSTED_FLAGS their options, and GPU_LIBRARIES folders to search for libraries first.
set -u

build=$(cd "${BUILD:-build}" && pwd) || exit 1
report=$build/gpu-report.txt
TMPDIR=$(mktemp -d) || exit 1
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR WINNOW_TEST_DEVICE=cuda WINNOW_TEST_NAME=cuda WINNOW_TEST_BUILD="$build"
export LUA_CPATH="$build/?.so;${LUA_CPATH:-;}"

# PyTorch brings a CUDA runtime of its own, and must not find ours.
python="env LD_LIBRARY_PATH='${LD_LIBRARY_PATH:-}' ${PYTHON:-python3}"
export LD_LIBRARY_PATH="${GPU_LIBRARIES:-$build}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

step() {
    printf '\n== %s\n' "$1"
    shift
    "$@" || { echo "FAILED" && touch "$TMPDIR/failed"; }
}

# Arguments are what runs the interpreter. Specs that count launches or fail allocations need the simulator.
specs() {
    # shellcheck disable=SC2086
    "$@" "$build/winnow" spec/run.lua -o spec.support.report --exclude-tags=cpu,slow,sim,needs_simulator \
        ${BUSTED_FLAGS:-} $files
}

sanitize() {
    if [ -n "$simulated" ]; then
        echo "Skipped: it needs a real GPU."
    elif command -v compute-sanitizer >/dev/null; then
        files=spec/cuda/cuda_kernels_spec.lua
        specs compute-sanitizer --error-exitcode 1 --report-api-errors no --tool "$1"
    else
        echo "Skipped: compute-sanitizer is not on the PATH."
    fi
}

timings() {
    if sh -c "$python -c 'import numpy, torch; assert \"$simulated\" or torch.cuda.is_available()'" 2>/dev/null; then
        "$build/winnow" scripts/dev/gpu/bench.lua "$TMPDIR" "$python scripts/dev/gpu/torch_rows.py"
    else
        echo "PyTorch is left out: ${PYTHON:-python3} has none that can use this device."
        "$build/winnow" scripts/dev/gpu/bench.lua "$TMPDIR"
    fi
}

device=$("$build/winnow" -e 'wn.zeros(1):to("cuda") print(require("gpu_peers").device())') || exit 1
simulated=$(echo "$device" | grep -i simulat)
{
    echo "winnow on $device, $(date -u +%Y-%m-%d)"
    [ -z "$simulated" ] || echo "This is a rehearsal on the simulator. Simulator times mean nothing."
    files=${SPECS:-spec}
    step "Specs" specs env
    for tool in memcheck racecheck synccheck; do
        step "compute-sanitizer --tool $tool" sanitize $tool
    done
    step "Timings" timings
} 2>&1 | tee "$report"
echo "The report is in $report."
[ ! -e "$TMPDIR/failed" ]
