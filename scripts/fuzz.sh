#!/usr/bin/env bash
# Builds one of the fuzzers in tests/fuzz, and runs it on one core. Needs Linux and a C++ compiler.
#
#   scripts/fuzz.sh segment|frame SECONDS [FILE or libFuzzer option]...
#
# The corpus stays in target/fuzz/TARGET/corpus, and an input that fails is saved beside it. Name that file to replay it.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")

if [[ $# -lt 2 || ! $1 =~ ^(segment|frame)$ || ! $2 =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: scripts/fuzz.sh segment|frame SECONDS [FILE or libFuzzer option]..." >&2
    exit 2
fi
readonly TARGET=$1 DURATION=$2 BUILD=$root/target/fuzz
shift 2

flags=(
    --cfg fuzzing
    -Cpasses=sancov-module
    -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares}
)
# Naming the target keeps the flags from build scripts and macros, which have no libFuzzer to link with.
host=$(rustc --print host-tuple)
RUSTFLAGS=${flags[*]} cargo build --locked --manifest-path "$root/tests/fuzz/Cargo.toml" --target-dir "$BUILD" \
    --target "$host" --bin "$TARGET"

# Every run of the segment's fuzzer writes a file, which is quickest in memory.
FUZZ_SCRATCH=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$FUZZ_SCRATCH"' EXIT
export FUZZ_SCRATCH FUZZ_CORPUS=$BUILD/$TARGET/corpus
mkdir -p "$FUZZ_CORPUS"

corpus=("$FUZZ_CORPUS")
for argument in "$@"; do
    [[ $argument == -* ]] || corpus=()
done
# SIGBUS is the reader's own to handle: a segment may be cut short under it.
"$BUILD/$host/debug/$TARGET" -max_total_time="$DURATION" -max_len=32768 -len_control=0 -timeout=10 -handle_bus=0 \
    -print_final_stats=1 -artifact_prefix="$BUILD/$TARGET/" "$@" "${corpus[@]}"
