#!/usr/bin/env bash
# Checks that the SDK's and the runtime's cores build for a Cortex-M0, which has no std and no compare-and-swap.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly TARGET=thumbv6m-none-eabi
options=()

if [[ ! -d $(rustc --print sysroot)/lib/rustlib/$TARGET ]]; then
    # With no prebuilt core and alloc for the target, build them from the source that conda-forge packages.
    version=$(rustc --version | cut -d' ' -f2)
    prefix=$(realpath -m "${ACTORSCOPE_TEST_SERVERS:-.servers}")/rust-src-$version
    library=$prefix/lib/rustlib/src/rust/library
    if [[ ! -d $library ]]; then
        command -v micromamba >/dev/null || {
            echo "check-cortex-m.sh: the target is missing; run 'rustup target add $TARGET', or install micromamba" >&2
            exit 1
        }
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "rust-src=$version"
    fi
    export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$library
    options=("-Zbuild-std=core,alloc" --target-dir target/cortex-m)
fi

cargo clippy --locked -p actorscope-runtime --target "$TARGET" --no-default-features --features critical-section \
    "${options[@]}" -- -D warnings
