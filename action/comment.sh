#!/usr/bin/env bash
# Posts the Markdown report ($REPORT) on the pull request, or updates the comment that this check posted before.
# It never fails: the token of a pull request from a fork may not write, and the job summary has the same report.
set -uo pipefail
# shellcheck source=action/common.sh
source "$(dirname "$0")/common.sh"

# A comment holds 65,536 characters.
readonly MOST_BYTES=65000 PAGE_SIZE=100

number=$(event .pull_request.number)
[[ -n $number ]] || exit 0
issues=repos/$GITHUB_REPOSITORY/issues
# Each job, and each entry of a matrix, has a comment of its own.
marker="<!-- afflint $(echo "$GITHUB_WORKFLOW $GITHUB_JOB $CHECK_INPUTS" | sha256 | cut -c 1-16) -->"

# api PATH [CURL_OPTION...]. The token goes through a pipe, as other processes can read arguments.
api() {
  echo "Authorization: Bearer $INPUT_TOKEN" |
    curl --fail --silent --show-error --max-time 60 --header @- --header 'Accept: application/vnd.github+json' \
      "${@:2}" "$GITHUB_API_URL/$1"
}

# Anyone can write the marker, so the author counts too. The token of a workflow or an app has no user, and posts as a bot.
earlier_comment() {
  local login page=1 comments id
  login=$(api user 2>/dev/null | jq --raw-output '.login // empty')
  while comments=$(api "$issues/$number/comments?per_page=$PAGE_SIZE&page=$page" --retry 2); do
    id=$(jq --arg marker "$marker" --arg login "$login" '
      map(select(if $login == "" then .user.type == "Bot" else .user.login == $login end))
      | map(select(.body // "" | rtrimstr("\n") | endswith($marker)))
      | .[0].id // empty' <<<"$comments") || return
    if [[ -n $id ]] || (($(jq length <<<"$comments") < PAGE_SIZE)); then
      echo "$id"
      return
    fi
    page=$((page + 1))
  done
  return 1
}

post() {
  local id send=(--header 'Content-Type: application/json' --data-binary "@$REPORT.json")
  id=$(earlier_comment) || return
  { cut_to "$MOST_BYTES" "$REPORT" && echo "$marker"; } | jq --raw-input --slurp '{body: .}' >"$REPORT.json" || return
  if [[ -n $id ]]; then
    api "$issues/comments/$id" --request PATCH "${send[@]}"
  else
    api "$issues/$number/comments" "${send[@]}"
  fi
}

if ! post >/dev/null; then
  echo "::notice title=afflint::No comment was posted, so see the job summary. A comment needs the permission 'pull-requests: write', which a fork never has."
fi
