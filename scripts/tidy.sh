#!/bin/sh
# Runs clang-tidy on every file that a configured build folder compiles.
# Usage: scripts/tidy.sh BUILD_FOLDER JOBS
set -eu
sed -n 's/^ *"file": "\(.*\)",\{0,1\}$/\1/p' "$1/compile_commands.json" |
    grep -v /generated/ | sort -u >"$1/tidy-files"
test -s "$1/tidy-files"
# Without caret diagnostics clang does not count, file by file, what it hid in system headers.
tr '\n' '\0' <"$1/tidy-files" | xargs -0 -n 1 -P "$2" clang-tidy -p "$1" --quiet \
    --extra-arg=-fno-caret-diagnostics --extra-arg=-Wno-unknown-warning-option \
    --extra-arg=-Wno-ignored-optimization-argument
