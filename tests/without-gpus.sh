#!/bin/sh
# Checks a build with neither GPU back end. BUILD_FOLDER/configured holds CMake's messages.
# Usage: tests/without-gpus.sh BUILD_FOLDER
set -eu
build=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
set -x

train() {
    "$build/lope" train --run PPO --env CartPole-v1 --stop '{"training_iteration": 1}' \
        --out "$scratch/run" "$@"
}

"$build/lope" doctor >"$scratch/doctor"
for back_end in CUDA OpenCL; do
    grep "leaving out $back_end" "$build/configured"
    grep "built without $back_end" "$scratch/doctor"
    status=0
    train --device "$(echo $back_end | tr '[:upper:]' '[:lower:]')" 2>"$scratch/error" || status=$?
    test $status = 2
    grep "built without $back_end" "$scratch/error"
done
train
