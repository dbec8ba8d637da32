#!/usr/bin/env bash
# Checks that the SDK's and the runtime's cores build for Cortex-M, runs tests/firmware under QEMU, and prints its sizes.
# usage: scripts/check-cortex-m.sh [build]    (build stops before QEMU, and so has no time limit)
set -euo pipefail
cd "$(dirname "$0")/.."

readonly TARGETS=(thumbv6m-none-eabi thumbv8m.main-none-eabi)
readonly FOR_BOTH=("${TARGETS[@]/#/--target=}")
readonly BUILD=$PWD/target/cortex-m
servers=$(realpath -m "${ACTORSCOPE_TEST_SERVERS:-.servers}")

die() {
    echo "check-cortex-m.sh: $*" >&2
    exit 1
}

# Makes what `rustup target add` would fetch, from the source that conda-forge packages.
build_sysroot() (
    local version=$1 sysroot=$2 source=$servers/rust-src-$1 target
    local library=$source/lib/rustlib/src/rust/library
    if [[ ! -d $library ]]; then
        command -v micromamba >/dev/null ||
            die "a target is missing; run 'rustup target add ${TARGETS[*]}', or install micromamba"
        micromamba create --quiet --yes --prefix "$source" --channel conda-forge "rust-src=$version"
    fi
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cargo init --quiet --lib --vcs none --name empty "$scratch"
    echo '#![no_std]' >"$scratch/src/lib.rs"
    RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$library RUSTFLAGS=-Cembed-bitcode=yes cargo build --release \
        --manifest-path "$scratch/Cargo.toml" --target-dir "$scratch/target" -Zbuild-std=core,alloc "${FOR_BOTH[@]}"
    for target in "${TARGETS[@]}"; do
        install -D -t "$sysroot.part/lib/rustlib/$target/lib" \
            "$scratch/target/$target"/release/deps/lib{core,alloc,compiler_builtins}-*.{rlib,rmeta}
    done
    mv -T "$sysroot.part" "$sysroot"
)

find_targets() {
    local version sysroot target
    version=$(rustc --version | cut -d' ' -f2)
    sysroot=$servers/cortex-m-sysroot-$version
    for target in "${TARGETS[@]}"; do
        [[ -d $(rustc --print sysroot)/lib/rustlib/$target ]] && continue
        [[ -d $sysroot ]] || build_sysroot "$version" "$sysroot"
        export CARGO_ENCODED_RUSTFLAGS=--sysroot=$sysroot
    done
}

# run TARGET PROGRAM [WORD]: a deadlock ends at the timeout.
run() {
    timeout 120 tests/firmware/qemu.sh "$BUILD/$1/release/$2" "${@:3}" </dev/null
}

[[ $* == '' || $* == build ]] || die "usage: scripts/check-cortex-m.sh [build]"
if ! command -v qemu-system-arm >/dev/null; then
    scripts/real-servers.sh fetch-qemu
    PATH=$servers/bin:$PATH
fi
find_targets

# Each alone, since a build of several unifies their features. Only the first target lacks compare-and-swap.
for package in actorscope actorscope-runtime; do
    alone=(cargo clippy --locked --target-dir "$BUILD" --package "$package" --no-default-features)
    "${alone[@]}" --target "${TARGETS[0]}" --features critical-section -- -D warnings
    "${alone[@]}" --target "${TARGETS[1]}" -- -D warnings
done

firmware=(--locked --release --manifest-path tests/firmware/Cargo.toml --target-dir "$BUILD" "${FOR_BOTH[@]}")
cargo clippy "${firmware[@]}" -- -D warnings
cargo build "${firmware[@]}"
[[ $* != build ]] || exit 0

for target in "${TARGETS[@]}"; do
    echo "-- $target"
    for program in pipeline interrupts footprint; do
        run "$target" "$program" || die "$program ended with status $? on $target; 124 means that it hung"
    done
    if output=$(run "$target" pipeline lose-one 2>&1) || [[ $output != *"the hub's counts are wrong"* ]]; then
        die "pipeline's check missed a lost message on $target: $output"
    fi
    echo "a lost message fails the check"
    (cd "$BUILD/$target/release" && size pipeline footprint) | awk 'NR > 1 { print $6 ": " $1 + $2 " bytes of flash" }'
done
