# Holds the commits since the last run that passed to the benchmarks and the golden traces. Set the secret
# SLACK_WEBHOOK_URL to hear of changes.
name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      baseline:
        description: The commit to compare with. HEAD accepts a change that keeps failing.

permissions:
  actions: read
  contents: read

jobs:
  benchmarks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      CARGO_TARGET_DIR: ${{ github.workspace }}/target
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: sudo apt-get update && sudo apt-get install --yes valgrind
      - name: Check out the commit that last passed
        env:
          BASELINE: ${{ inputs.baseline }}
          GH_TOKEN: ${{ github.token }}
        run: |
          passed=$(gh run list --workflow nightly.yml --branch "$GITHUB_REF_NAME" --status success --limit 1 \
            --json headSha --jq '.[].headSha')
          git worktree add --detach "$RUNNER_TEMP/old" "${BASELINE:-${passed:-HEAD}}"
      # Both on this runner, with this compiler. A shared runner's times are too noisy to fail on, so these are counts.
      - name: Count instructions and bytes
        run: |
          measure() {
            local bench=(cargo run --locked --release --manifest-path "$1/benches/Cargo.toml" --)
            "${bench[@]}" --instructions --save "$RUNNER_TEMP/instructions.tsv"
            "${bench[@]}" 'memory for' --save "$RUNNER_TEMP/memory.tsv"
            cat "$RUNNER_TEMP/instructions.tsv" "$RUNNER_TEMP/memory.tsv" >"$2"
          }
          measure "$RUNNER_TEMP/old" old.tsv
          measure . new.tsv
      - name: Time everything
        if: ${{ !cancelled() }}
        run: |
          cargo run --locked --release --manifest-path benches/Cargo.toml -- --save times.tsv
          awk -F '\t' '$2 == "lost" && $4 > 0 { print $1 " lost samples."; found = 1 } END { exit found }' times.tsv >>notes.txt
      - name: Run the golden traces
        if: ${{ !cancelled() }}
        run: |
          golden=collector/tests/cases/golden.txt
          diff --unified=0 "$RUNNER_TEMP/old/$golden" "$golden" >>notes.txt || true
          cargo test --locked -p actorscope-collector --test cases golden
      - name: Note a failure
        if: failure()
        run: echo "A benchmark or a golden trace fails. See $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID" >>notes.txt
      - name: Compare
        if: ${{ !cancelled() }}
        env:
          SLACK_WEBHOOK_URL: ${{ secrets.SLACK_WEBHOOK_URL }}
        run: |
          touch old.tsv new.tsv
          scripts/compare-benchmarks.sh old.tsv new.tsv notes.txt
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: "*.tsv"
