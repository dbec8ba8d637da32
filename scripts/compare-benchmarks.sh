#!/usr/bin/env bash
# Compares two files from the benchmarks' --save, and fails if a figure has grown by more than 5%.
set -euo pipefail

usage() {
    cat <<'TEXT'
usage: scripts/compare-benchmarks.sh OLD NEW [NOTES]

Prints what has changed by more than 5%, and exits with 1 if anything has got worse or is missing.
A time counts as changed only if the two runs' quartiles do not overlap either.
With SLACK_WEBHOOK_URL set, any differences are also posted there, with the text of the file NOTES. That needs curl and jq.
TEXT
}

die() {
    echo "compare-benchmarks.sh: $*" >&2
    exit 2
}

[[ ${1:-} == -h || ${1:-} == --help ]] && usage && exit
[[ $# -eq 2 || $# -eq 3 ]] || die "$(usage)"
notes=$(cat "${3:-/dev/null}")

post() {
    [[ -n ${SLACK_WEBHOOK_URL:-} && -n $1$notes ]] || return 0
    # The address is a secret, so it stays off the command line.
    jq -n --arg text "$1"$'\n'"$notes" '
        ($text[:2800] | gsub("&"; "&amp;") | gsub("<"; "&lt;") | gsub(">"; "&gt;")) as $safe
        | {attachments: [{title: "actorscope benchmarks", fallback: "The benchmarks have changed", text: $safe}]}' |
        curl --silent --show-error --fail --max-time 30 --output /dev/null --header 'Content-Type: application/json' \
            --data-binary @- --config <(printf 'url = "%s"\n' "$SLACK_WEBHOOK_URL") ||
        die "cannot post to Slack; check SLACK_WEBHOOK_URL"
}

for file in "$1" "$2"; do
    if ! awk -F '\t' 'NF != 6 || $4 !~ /^-?[0-9.]+$/ { exit 1 } END { if (!NR) exit 1 }' "$file"; then
        post "$file holds no results."
        die "$file holds no results; make it with the benchmarks' --save"
    fi
done

# The fields are workload, contender, unit, median and the two quartiles. Less is better in every unit.
changes=$(awk -F '\t' '
    { key = $1 " / " $2 " (" $3 ")" }
    NR == FNR { median[key] = $4; low[key] = $5; high[key] = $6; next }
    { seen[key] }
    !(key in median) { next }
    $4 > median[key] * 1.05 && $5 > high[key] { printf "worse    %s: %g to %g\n", key, median[key], $4 }
    $4 < median[key] * 0.95 && $6 < low[key] { printf "better   %s: %g to %g\n", key, median[key], $4 }
    END { for (key in median) if (!(key in seen)) print "missing  " key }
' "$1" "$2" | sort -r)
echo "${changes:-No figure has changed by more than 5%.}"

post "$changes"
! grep -qE '^(worse|missing)' <<<"$changes"
