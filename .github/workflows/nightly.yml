# Holds the last day's commits to the benchmarks and the golden traces. Set the secret SLACK_WEBHOOK_URL to hear of changes.
name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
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
      - name: Check out yesterday's commit
        run: |
          before=$(git rev-list --max-count=1 --before='24 hours ago' HEAD)
          git worktree add "$RUNNER_TEMP/old" "${before:-HEAD}"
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
        run: cargo run --locked --release --manifest-path benches/Cargo.toml -- --save times.tsv
      - name: Run the golden traces
        id: golden
        continue-on-error: true
        run: |
          golden=collector/tests/cases/golden.txt
          diff --unified=0 "$RUNNER_TEMP/old/$golden" "$golden" >notes.txt || true
          if ! cargo test --locked -p actorscope-collector --test cases golden; then
            echo 'The golden traces fail.' >>notes.txt
            exit 1
          fi
      - name: Compare
        env:
          SLACK_WEBHOOK_URL: ${{ secrets.SLACK_WEBHOOK_URL }}
        run: scripts/compare-benchmarks.sh old.tsv new.tsv notes.txt
      - name: Fail if the golden traces did
        if: steps.golden.outcome == 'failure'
        run: exit 1
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: "*.tsv"
