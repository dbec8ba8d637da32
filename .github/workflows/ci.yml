name: ci

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

env:
  # The minimum Rust version. It is fixed also since each release of clippy brings new warnings.
  RUSTUP_TOOLCHAIN: 1.95.0

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The servers that the tests talk to are Debian's packages.
    container:
      image: rust:1.95.0-bookworm
      # Tests wait for orphans to be reaped, keep their segments in /dev/shm, and make namespaces and mounts.
      options: --init --shm-size 1g --privileged
    steps:
      - uses: actions/checkout@v4
        with:
          # The public API is compared with the commits of the releases.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install the tools
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          apt-get update
          apt-get install --yes --no-install-recommends python3-pip
          rustup component add clippy rustfmt
          rustup target add thumbv6m-none-eabi thumbv8m.main-none-eabi
      - run: .ci/run
      - run: scripts/check-platforms.sh
      - run: scripts/check-oldest-tokio.sh

  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      # The tests of `tests/`, which cross processes, lean on /proc and on Debian's servers.
      - name: Test the crates
        run: |
          ulimit -n 4096
          cargo test --locked --no-fail-fast
      - name: Install the binary, run the demo, and watch two new apps
        if: ${{ !cancelled() }}
        run: scripts/check-packages.sh

  windows:
    runs-on: windows-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: cargo build --locked --package actorscope
      - run: cargo build --locked --package actorscope --package actorscope-runtime --all-features
      - run: cargo build --locked --package actorscope-tokio --features full
