#!/usr/bin/env bash
# Runs the SDK's and the runtime's tests under ThreadSanitizer, and fails if it reports anything. Needs Linux.
# Arguments go to each test program, to pick tests by name.
set -euo pipefail
cd "$(dirname "$0")/.."

servers=$(realpath -m "${ACTORSCOPE_TEST_SERVERS:-.servers}")

die() {
    echo "check-threads.sh: $*" >&2
    exit 1
}

# The standard library has to be instrumented too, or its locks and channels would seem to order nothing.
library=$(rustc --print sysroot)/lib/rustlib/src/rust/library
if [[ ! -d $library ]]; then
    version=$(rustc --version | cut -d' ' -f2)
    library=$servers/rust-src-$version/lib/rustlib/src/rust/library
    if [[ ! -d $library ]]; then
        command -v micromamba >/dev/null ||
            die "Rust's source is missing; run 'rustup component add rust-src', or install micromamba"
        micromamba create --quiet --yes --prefix "$servers/rust-src-$version" --channel conda-forge "rust-src=$version"
    fi
fi

export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$library RUSTFLAGS=-Zsanitizer=thread
# A report makes the test program exit with 66.
export TSAN_OPTIONS="exitcode=66 ${TSAN_OPTIONS:-}"

# Left out are the loom models (runtime/tests/models, and layout::models in the SDK), whose threads are coroutines on one
# real thread. The examples in the docs are not built either.
#
# Nothing is suppressed. The sanitizer does not model fences, but ours order only atomics, which it never reports. The
# models are what checks those.
cargo test --locked -Zbuild-std --target "$(rustc --print host-tuple)" --target-dir target/threads --no-fail-fast \
    --package actorscope --package actorscope-runtime --features actorscope/kameo-0_22,actorscope-runtime/remote \
    --lib --test sdk --test process --test kameo_batches --test runtime --test remote -- --skip layout::models:: "$@"
