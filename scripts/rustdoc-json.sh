#!/usr/bin/env bash
# rustdoc with its JSON output, which is unstable, for the tests in tests/src/public_api/.
# Cargo runs this in rustdoc's place. If cargo itself had the variable, it would build most dependencies again.
RUSTC_BOOTSTRAP=1 exec rustdoc -Z unstable-options --output-format json "$@"
