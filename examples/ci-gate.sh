#!/bin/bash
# A performance gate for CI. Build the base branch and the change, then call this on a runner that
# has a GPU to itself. Post OUT/diff.md on the pull request; the exit status is 3 if the gate fails.
set -euo pipefail

if (($# < 2)); then
    echo "Usage: [RUNS=5] [ALLOWED=2] [OUT=cutline-gate] [RANGE=NAME] $0 BASE CHANGED [ARGUMENT]..."
    echo "Runs the programs BASE and CHANGED, and fails if CHANGED is over ALLOWED percent slower."
    exit 2
fi >&2
base=$1
changed=$2
shift 2
out=${OUT:-cutline-gate}
mkdir -p "$out"

# The sides take turns, so that a machine that warms up or gets busy slows both alike.
before=()
after=()
for run in $(seq "${RUNS:-5}"); do
    before+=("$out/before-$run.sqlite")
    after+=("$out/after-$run.sqlite")
    cutline record --force -o "${before[-1]}" -- "$base" "$@"
    cutline record --force -o "${after[-1]}" -- "$changed" "$@"
done

status=0
rm -f "$out/diff.md"
cutline diff "${before[@]}" --vs "${after[@]}" ${RANGE:+--range "$RANGE"} \
    --fail-if-slower "${ALLOWED:-2}" -o "$out/diff.md" || status=$?

# GitHub Actions shows this file on the run's page. Elsewhere the result goes to the log.
cat "$out/diff.md"
if [[ ${GITHUB_STEP_SUMMARY:-} ]]; then
    cat "$out/diff.md" >>"$GITHUB_STEP_SUMMARY"
fi
exit "$status"
