#!/bin/sh
# Checks and times winnow on the GPU, and writes one report. It ends within eight minutes, or two with --short.
# Each step is a process of its own with a time limit, so that a fault or a hang spoils no other.
# A rehearsal on the simulator is given ten times as long.
# Run it from the root of a checkout or a bundle. BUILD names the build folder, PYTHON a Python that may have
# PyTorch, SPECS the spec files, BUSTED_FLAGS their options, and GPU_LIBRARIES folders to search for libraries first.
set -u

case ${1:-} in
--short) is_short=yes seconds=115 repeats=11 ;;
'') is_short='' seconds=470 repeats=31 ;;
*) echo "Usage: $0 [--short]" >&2 && exit 2 ;;
esac
began=$(date +%s)

build=$(cd "${BUILD:-build}" && pwd) || exit 1
report=$build/gpu-report.txt
TMPDIR=$(mktemp -d) || exit 1
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR WINNOW_TEST_DEVICE=cuda WINNOW_TEST_NAME=cuda WINNOW_TEST_BUILD="$build"
export LUA_CPATH="$build/?.so;${LUA_CPATH:-;}"

# PyTorch brings a CUDA runtime of its own, and must not find ours.
python=${PYTHON:-python3}
own_libraries=${LD_LIBRARY_PATH:-}
export LD_LIBRARY_PATH="${GPU_LIBRARIES:-$build}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

fail() {
    echo "FAILED: $1" | tee -a "$TMPDIR/failed"
}

# part TITLE PERCENT: the steps that follow may run until that share of all the time is gone.
part() {
    printf '\n== %s\n' "$1"
    until=$((began + slowness * seconds * $2 / 100))
}

# step NAME MOST_SECONDS COMMAND...
step() {
    name=$1 limit=$((until - $(date +%s)))
    [ "$limit" -lt $((slowness * $2)) ] || limit=$((slowness * $2))
    shift 2
    [ "$limit" -gt 0 ] || { fail "$name was not run: no time was left" && return; }
    timeout --kill-after=2 "$limit" "$@" </dev/null
    status=$?
    case $status in
    0) ;;
    124 | 137) fail "$name was stopped after $limit seconds" ;;
    *) fail "$name (status $status)" ;;
    esac
}

# specs FILES MOST_SECONDS [COMMAND that runs the interpreter...]
# Specs that count launches or fail allocations need the simulator.
specs() {
    files=$1 most=$2
    shift 2
    printf '%s: ' "$files"
    # shellcheck disable=SC2086
    step "$files" "$most" env "$@" "$build/winnow" spec/run.lua -o spec.support.report \
        --exclude-tags=cpu,slow,sim,needs_simulator ${BUSTED_FLAGS:-} $files
}

has_python() {
    env LD_LIBRARY_PATH="$own_libraries" timeout 10 "$python" -c \
        "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))" "$@" 2>/dev/null
}

time_rows() {
    for row in $rows; do
        step "row $row" 30 "$build/winnow" scripts/dev/gpu/time_row.lua "$TMPDIR" "$row" "$repeats"
    done
}

time_peers() {
    has_python numpy torch || { echo "Skipped: $python has no PyTorch." && return; }
    step PyTorch 90 env LD_LIBRARY_PATH="$own_libraries" "$python" -u scripts/dev/gpu/torch_rows.py "$TMPDIR" \
        "$torch_device" "$repeats"
}

# PyTorch cannot use the simulator, so a rehearsal runs one test, on the CPU.
python_package() {
    [ -d "$build/python/winnow" ] || { echo "Skipped: the package was not built; make python builds it." && return; }
    has_python numpy torch pytest || { echo "Skipped: $python lacks PyTorch or pytest." && return; }
    tests='spec/python/test_cuda.py spec/python/test_operators.py spec/python/test_function.py'
    has_python returnn && tests="$tests spec/python/test_selections.py" || echo "Without RETURNN, its tests are left out."
    has_python transformers && tests="$tests spec/python/test_models.py" || echo "Without transformers, its tests are left out."
    [ -z "$simulated" ] || tests='spec/python/test_cuda.py spec/python/test_function.py -k positions'
    # shellcheck disable=SC2086
    step "the Python package" 100 env LD_LIBRARY_PATH="$own_libraries" PYTHONPATH="$build/python" \
        WINNOW_TEST_DEVICE="$torch_device" "$python" -m pytest --quiet --disable-warnings -p no:cacheprovider $tests
}

other_specs() {
    for folder in spec/*/; do
        [ "$folder" != spec/cuda/ ] && [ -n "$(find "$folder" -name '*_spec.lua')" ] && specs "$folder" 60
    done
}

sanitize() {
    [ -z "$simulated" ] || { echo "Skipped: it needs a real GPU." && return; }
    command -v compute-sanitizer >/dev/null || { echo "Skipped: it is not on the PATH." && return; }
    for tool in memcheck racecheck synccheck; do
        printf '%s, ' $tool
        specs spec/cuda/cuda_kernels_spec.lua 40 compute-sanitizer --error-exitcode 1 --report-api-errors no --tool $tool
    done
}

device=$(timeout 30 "$build/winnow" -e 'wn.zeros(1):to("cuda") print(require("gpu_peers").device())') || exit 1
simulated=$(echo "$device" | grep -i simulat)
torch_device=cuda slowness=1
[ -z "$simulated" ] || torch_device=cpu repeats=1 slowness=10
rows=$("$build/winnow" -e "for n, row in ipairs(require('scripts.dev.gpu.rows')) do
  if row.is_key or '$is_short' == '' then print(n) end
end")
{
    echo "winnow on $device, $(date -u +%Y-%m-%d)"
    [ -z "$simulated" ] || echo "This is a rehearsal on the simulator. Simulator times mean nothing."
    if [ -n "$is_short" ]; then shares='40 70 95'; else shares='15 38 55'; fi
    # shellcheck disable=SC2086
    set -- $shares
    part "The kernels against the CPU" "$1"
    for file in ${SPECS:-spec/cuda/*_spec.lua}; do specs "$file" 45; done
    part "winnow's times" "$2"
    time_rows
    part "PyTorch's times" "$3"
    time_peers
    part Times 100
    # shellcheck disable=SC2086
    step "the table" 10 "$build/winnow" scripts/dev/gpu/report.lua "$TMPDIR" $rows
    if [ -z "$is_short" ]; then
        part "The Python package, on PyTorch's CUDA tensors" 70
        python_package
        part "The other specs, on the GPU" 85
        [ -n "${SPECS:-}" ] || other_specs
        part compute-sanitizer 100
        sanitize
    fi
    printf '\n== After %d seconds\n' $(($(date +%s) - began))
    cat "$TMPDIR/failed" 2>/dev/null || echo "Nothing failed."
} 2>&1 | tee "$report"
echo "The report is in $report."
[ ! -e "$TMPDIR/failed" ]
