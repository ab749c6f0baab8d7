#!/bin/sh
# Runs fuzz targets side by side, each until it has had so many seconds of CPU time, or has a finding.
# Usage, from the repository's root: tests/fuzz/run.sh BUILD SECONDS [TARGET...]
set -eu
build=$1 seconds=$2
shift 2
[ $# -gt 0 ] || set -- experiment checkpoint logs protocol
ticks=$(getconf CLK_TCK)

# The syntax of the formats, and every word that the target's readers hold in quotes.
dictionary() {
    case $1 in
    experiment) readers='src/config/*.c' ;;
    checkpoint) readers='src/store/*.c src/env/spaces.c src/nn/*.c src/config/*_options.c' ;;
    logs) readers='src/export/report*.c src/store/*.c' ;;
    protocol) readers='src/tune/program*.c src/tune/re*.c src/config/metric.c' ;;
    esac
    cat tests/fuzz/syntax.dict
    # shellcheck disable=SC2086 # patterns
    grep -oh '"[A-Za-z0-9_./-]*"' $readers | tr -d '"' | tr ./ '\n' | sort -u |
        sed -n 's/^.\{2,50\}$/"&"/p'
}

fuzz() {
    folder=$build/campaign/$1
    rm -rf "$folder/scratch"
    mkdir -p "$folder/corpus" "$folder/findings" "$folder/scratch" "$folder/seeds"
    cp "tests/fuzz/seeds/$1"/* "$folder/seeds"
    dictionary "$1" >"$folder/dictionary"
    longest=8192
    case $1 in
    experiment) cp examples/*.yaml "$folder/seeds" ;;
    checkpoint) longest=32768 ;;
    esac
    TMPDIR=$folder/scratch "$build/fuzz/$1" -dict="$folder/dictionary" -max_len=$longest \
        -timeout=30 -rss_limit_mb=1536 -malloc_limit_mb=256 -print_funcs=0 -print_final_stats=1 \
        -artifact_prefix="$folder/findings/" "$folder/corpus" "$folder/seeds" \
        "tests/fuzz/regressions/$1" >"$folder/log" 2>&1 &
    fuzzer=$! used=0
    trap 'kill $fuzzer' HUP INT TERM
    while [ "$used" -lt "$seconds" ] && sleep 1 &&
        now=$(awk "\$3 != \"Z\" { print int((\$14 + \$15) / $ticks) }" "/proc/$fuzzer/stat" \
            2>/dev/null) && [ -n "$now" ]; do
        used=$now
    done
    kill -USR1 $fuzzer 2>/dev/null || true # libFuzzer then ends well
    outcome='no finding' status=0
    wait $fuzzer || { outcome="a finding, see $folder/log" status=1; }
    runs=$(sed -n 's/^stat::number_of_executed_units: *//p' "$folder/log")
    edges=$(sed -n 's/^#.* cov: \([0-9]*\).*/\1/p' "$folder/log" | tail -n 1)
    echo "$1: $used s of CPU, ${runs:-0} inputs, ${edges:-0} edges, $outcome" |
        tee -a "$build/campaign/history"
    return $status
}

jobs='' failed=0
for target; do
    fuzz "$target" &
    jobs="$jobs $!"
done
# shellcheck disable=SC2086 # a list of numbers
trap 'kill $jobs' HUP INT TERM
for job in $jobs; do
    wait "$job" || failed=1
done
exit $failed
