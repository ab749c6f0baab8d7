#!/bin/sh
# Runs the comparison of every operation on Oclgrind's simulated device, and fails on any report:
# a race, an access out of bounds, a barrier that only some threads reach, or a misused call.
# Usage: tests/oclgrind.sh TEST_OPERATIONS [COMPILER_OPTIONS]
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# lope loads OpenCL at run time, which passes by the library that oclgrind preloads.
preloaded=$(oclgrind printenv LD_PRELOAD)
preloaded=${preloaded%%:*}
export OCL_ICD_VENDORS="${preloaded%.so}-icd.so"

# Oclgrind cannot run some of what its own optimiser makes, and its exit status ignores reports.
status=0
oclgrind --data-races --uniform-writes --check-api \
    --build-options "-O0 -w -DLOPE_NO_INLINING ${2:-}" \
    --log "$scratch/reports" "$1" --tiny opencl >"$scratch/output" 2>"$scratch/errors" || status=$?
cat "$scratch/output"
if cat "$scratch/reports" "$scratch/errors" | head -n 100 | grep .; then
    echo "Oclgrind made the reports above." >&2
    exit 1
fi
if ! grep -q '^compared .*Oclgrind' "$scratch/output"; then
    echo "Nothing ran on Oclgrind's device." >&2
    exit 1
fi
exit $status
