#!/usr/bin/env bash
# Checks the page's types with tsc, and its scripts and styles with Biome's recommended rules and formatter.
# usage: scripts/check-page.sh [--write]    (--write formats, and applies Biome's safe fixes)
# The tools go into .servers/, or the folder that ACTORSCOPE_TEST_SERVERS names. Needs npm.
set -euo pipefail

readonly PACKAGES=(typescript@7.1.2 @biomejs/biome@2.6.11)

die() {
    echo "check-page.sh: $*" >&2
    exit 1
}

# The marker is written last, so an interrupted run leaves nothing that the next would trust.
install_tools() (
    mkdir -p "$tools"
    cd "$tools"
    exec 9>.lock
    flock 9
    [[ -f installed ]] && return
    echo "fetching ${PACKAGES[*]}" >&2
    npm install --prefix . --loglevel error --no-audit --no-fund --ignore-scripts --no-package-lock "${PACKAGES[@]}" >&2 ||
        die "cannot install the packages; check the network and run again"
    touch installed
)

[[ $* == '' || $* == --write ]] || die "usage: scripts/check-page.sh [--write]"
command -v npm >/dev/null || die "npm is missing; install it"
root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
edition=$(cksum <<<"${PACKAGES[*]}" | cut -d' ' -f1)
tools=$(realpath -m "${ACTORSCOPE_TEST_SERVERS:-$root/.servers}")/page-tools-$edition

install_tools
cd "$root/collector/src/output/page"
"$tools/node_modules/.bin/biome" check --error-on-warnings "$@" .
"$tools/node_modules/.bin/tsc" --project tsconfig.json

# Names are the app's own text, so nothing may parse a string as markup.
if grep -nE 'innerHTML|outerHTML|insertAdjacentHTML|setHTML|document\.write|DOMParser|createContextualFragment' ./*.js; then
    die "build elements with dom.js, which never parses markup"
fi
for file in *.js; do
    grep -qF "\"$file\"" mod.rs || die "$file is not served; add it to FILES in mod.rs"
done
