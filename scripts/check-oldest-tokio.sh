#!/usr/bin/env bash
# Type-checks each library on the oldest tokio that it allows: the SDK and the runtime, with every feature that calls tokio,
# and then actorscope-tokio. It works in a temporary folder, so Cargo.lock does not change.
# Give a version, such as 1.46.1, to try that one for the first two instead, and another for actorscope-tokio.
set -euo pipefail
cd "$(dirname "$0")/.."

die() {
    echo "check-oldest-tokio.sh: $*" >&2
    exit 1
}

# in_full VERSION MANIFEST
in_full() {
    [[ $1 =~ ^[0-9]+\.[0-9]+(\.[0-9]+)?$ ]] || die "'$1' is not a version; give one such as 1.47, here or in $2"
    if [[ $1 == *.*.* ]]; then echo "$1"; else echo "$1.0"; fi
}

# check FOLDER VERSION MANIFEST ARGUMENT...
# With tokio pinned, cargo keeps the locked version of every other crate that accepts it, and picks an older one of the rest.
check() {
    local used
    cp Cargo.lock "$1"
    cargo check --manifest-path "$1/Cargo.toml" --target-dir "$target" "${@:4}" ||
        die "cargo could not check the crates on tokio $2; if they need a newer one, raise its version in $3"
    used=$(cargo pkgid --manifest-path "$1/Cargo.toml" tokio)
    [[ $used == *"@$2" ]] || die "cargo used tokio ${used##*@}, not $2; adapt this script to tokio's line in $3"
}

check_sdk_and_runtime() {
    local version copy=$scratch/copy
    version=$(in_full "$1" Cargo.toml)
    mkdir "$copy"
    cp -R README.md sdk runtime yaml "$copy"
    # The other members are left out, because they or their dependencies may need a newer tokio.
    sed -e 's/^members = .*/members = ["sdk", "runtime"]/' \
        -e '/^default-members = /d' \
        -e "s/^tokio = { version = \"[^\"]*\"/tokio = { version = \"=$version\"/" \
        Cargo.toml >"$copy/Cargo.toml"
    check "$copy" "$version" Cargo.toml --workspace \
        --features actorscope/kameo-0_22,actorscope/tasks-multi-thread,actorscope-runtime/remote
    echo "The SDK and the runtime type-check on tokio $version."
}

# As an app's dependency. Of a workspace's member cargo resolves every feature, and some name one that this tokio lacks.
check_actorscope_tokio() {
    local version app=$scratch/app
    version=$(in_full "$1" sdk/tokio/Cargo.toml)
    mkdir -p "$app/src"
    touch "$app/src/lib.rs"
    cat >"$app/Cargo.toml" <<TOML
[package]
name = "app"
edition = "2024"

[workspace]

[dependencies]
actorscope-tokio = { path = "$PWD/sdk/tokio", features = ["test-util"] }
tokio = "=$version"
TOML
    check "$app" "$version" sdk/tokio/Cargo.toml
    echo "actorscope-tokio type-checks on tokio $version."
}

# The compiled dependencies are kept between runs.
target=${CARGO_TARGET_DIR:-$PWD/target}/oldest-tokio
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
check_sdk_and_runtime "${1:-$(sed -n 's/^tokio = { version = "\([^"]*\)".*/\1/p' Cargo.toml)}"
check_actorscope_tokio "${2:-$(sed -n 's/^unobserved = .*version = "\([^"]*\)".*/\1/p' sdk/tokio/Cargo.toml)}"
