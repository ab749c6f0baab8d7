#!/bin/sh
# Prints the path of a CUDA compiler, which it first fetches into .cuda-12 if need be.
# Usage: scripts/find-nvcc.sh (any | pinned)
#   any     this machine's own nvcc 12 or newer, or else the pinned one, or else nothing
#   pinned  the one that releases are built with: its kernels run on driver 525 and newer
set -eu
version=12.9.86
toolkit=$(cd "$(dirname "$0")/.." && pwd)/.cuda-12

case ${1:-} in
any | pinned) ;;
*) echo "usage: $0 (any | pinned)" >&2 && exit 2 ;;
esac

if [ "$1" = any ]; then
    for nvcc in "${CUDA_HOME:-}/bin/nvcc" "${CUDA_PATH:-}/bin/nvcc" "$(command -v nvcc || true)" \
        /usr/local/cuda/bin/nvcc /opt/cuda/bin/nvcc; do
        major=$("$nvcc" --version 2>/dev/null | sed -n 's/.*release \([0-9]*\).*/\1/p')
        if [ "${major:-0}" -ge 12 ]; then
            echo "$nvcc"
            exit
        fi
    done
fi

if [ ! -f "$toolkit/fetched-$version" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "There is no micromamba on the PATH, so nvcc $version cannot be fetched." >&2
        if [ "$1" = any ]; then
            echo "CUDA will not be built or tested until you install it, or a CUDA toolkit." >&2
            exit 0
        fi
        echo "Install it, then run the command again: a release needs this compiler." >&2
        exit 1
    fi
    echo "Fetching nvcc $version from conda-forge into $toolkit, under NVIDIA's licence" >&2
    downloads=$(mktemp -d)
    trap 'rm -rf "$downloads"' EXIT
    rm -rf "$toolkit"
    micromamba create --yes --quiet --root-prefix "$downloads" --prefix "$toolkit" \
        --override-channels --channel conda-forge "cuda-nvcc-impl=$version" >&2
    touch "$toolkit/fetched-$version"
fi
echo "$toolkit/bin/nvcc"
