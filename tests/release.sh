#!/bin/sh
# Checks the programs of a release build, as `make gpu-kit` has copied them.
# Usage: tests/release.sh BUILD_FOLDER KIT_FOLDER
set -eu
build=$1 kit=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
set -x

"$(sed -n 's/^LOPE_NVCC:[A-Z]*=//p' "$build/CMakeCache.txt")" --version | grep 'release 12\.'
# Drivers before 550 cannot unpack kernels that are compressed with Zstandard.
if od -An -v -tx1 "$build/generated/kernels.fatbin" | tr -d '\n' | grep -q ' 28 b5 2f fd'; then exit 1; fi

for program in "$kit/lope" "$kit/test_operations" "$kit/bench/peak"; do
    ldd "$program" >"$scratch/libraries"
    # Before glibc 2.34, threads and the loader are libraries of their own.
    if grep -Ev 'linux-vdso|ld-linux|lib(c|m|dl|pthread)\.so' "$scratch/libraries"; then exit 1; fi
done

# Whatever this machine has is hidden.
export CUDA_VISIBLE_DEVICES='' OCL_ICD_VENDORS="$scratch"
"$kit/lope" doctor >"$scratch/doctor"
grep -E 'no NVIDIA driver|no GPU is visible' "$scratch/doctor"
if grep 'built without' "$scratch/doctor"; then exit 1; fi
"$kit/lope" train --run PPO --env CartPole-v1 --out "$scratch/run"
"$kit/lope" evaluate "$scratch/run" --render "$scratch/film.gif"
test "$(head -c 6 "$scratch/film.gif")" = GIF89a
