#!/usr/bin/env bash
# Runs afflint once on the action's inputs (INPUT_*): annotations, the job summary, the counts and a SARIF file.
# Exits as afflint does, and sets `report` to the Markdown file.
set -euo pipefail
# shellcheck source=action/common.sh
source "$(dirname "$0")/common.sh"

# A step's summary holds 1 MiB.
readonly MOST_BYTES=1000000

reports=$(mktemp -d "$RUNNER_TEMP/afflint.XXXXXX")
arguments=(check --format github --format "json=$reports/report.json" --format "markdown=$reports/summary.md")

# add_each PREFIX LIST: one argument for each line of LIST, or for each word if it is one line. Nothing is expanded.
add_each() {
  local item items=$2
  [[ $items == *$'\n'* ]] || items=${items//[[:blank:]]/$'\n'}
  while IFS=$' \t\r' read -r item; do
    [[ -z $item ]] || arguments+=("$1$item")
  done <<<"$items"
}

add_each --nodes= "${INPUT_NODES:-}"
[[ -z ${INPUT_CONFIG:-} ]] || arguments+=("--config=$INPUT_CONFIG")
[[ -z ${INPUT_FAIL_ON:-} ]] || arguments+=("--fail-on=$INPUT_FAIL_ON")
[[ -z ${BASE_COMMIT:-} ]] || arguments+=("--base=$BASE_COMMIT")
if [[ -n ${INPUT_SARIF_FILE:-} ]]; then
  mkdir -p -- "$(dirname -- "$INPUT_SARIF_FILE")"
  arguments+=(--format "sarif=$INPUT_SARIF_FILE")
fi
if [[ -n ${INPUT_MARKDOWN_FILE:-} ]]; then
  mkdir -p -- "$(dirname -- "$INPUT_MARKDOWN_FILE")"
  arguments+=(--format "markdown=$INPUT_MARKDOWN_FILE")
fi
add_each "" "${INPUT_ARGS:-}"
arguments+=(--)
add_each "" "${INPUT_PATHS:-}"

status=0
"$AFFLINT_FOLDER/afflint" "${arguments[@]}" || status=$?

echo "report=$reports/summary.md" >>"$GITHUB_OUTPUT"
if ((status > 1)); then
  # The comment must not go on showing an earlier commit's verdict.
  printf '## afflint: could not run\n\nThe log of the job says why.\n\n' >"$reports/summary.md"
  echo "::error title=afflint::afflint could not run; the log above says why"
  exit "$status"
fi
cut_to "$MOST_BYTES" "$reports/summary.md" >>"$GITHUB_STEP_SUMMARY"
jq --raw-output '.summary | {errors, warnings, notes, workloads} | to_entries[] | "\(.key)=\(.value)"' \
  <"$reports/report.json" >>"$GITHUB_OUTPUT"
exit "$status"
