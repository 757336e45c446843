#!/usr/bin/env bash
# Finds the commit that the checkout is to be compared with, and fetches it. Sets `commit`, which is empty for none.
set -euo pipefail
# shellcheck source=action/common.sh
source "$(dirname "$0")/common.sh"

commit_of() {
  git rev-parse --quiet --verify --end-of-options "$1^{commit}"
}

is_shallow() {
  [[ $(git rev-parse --is-shallow-repository) == true ]]
}

# With `persist-credentials: false`, the checkout has left git no token.
fetch() (
  if [[ -n $INPUT_TOKEN ]] && ! git config --get-urlmatch http.extraheader "$GITHUB_SERVER_URL/" >/dev/null; then
    count=${GIT_CONFIG_COUNT:-0}
    credentials=$(printf 'x-access-token:%s' "$INPUT_TOKEN" | base64 | tr -d '\r\n')
    export GIT_CONFIG_COUNT=$((count + 1)) "GIT_CONFIG_KEY_$count=http.$GITHUB_SERVER_URL/.extraheader" \
      "GIT_CONFIG_VALUE_$count=AUTHORIZATION: basic $credentials"
  fi
  GIT_TERMINAL_PROMPT=0 git fetch --quiet --no-tags --no-recurse-submodules "$@"
)

# fetched REVISION: its commit, which is fetched alone if the checkout lacks it.
fetched() {
  commit_of "$1" && return
  if is_shallow; then
    fetch --depth=1 -- origin "${1#origin/}" && commit_of FETCH_HEAD
  else
    fetch -- origin "${1#origin/}" && commit_of FETCH_HEAD
  fi
}

# fork_point REVISION: where HEAD left it. What it has gained or mended since is no part of this change.
fork_point() {
  local commit
  if commit=$(fetched "$1" 2>/dev/null) && git merge-base --is-ancestor "$commit" HEAD; then
    echo "$commit"
    return
  fi
  # Only the whole history tells the nearest common commit, or what a revision such as HEAD^ means.
  if is_shallow; then
    fetch --unshallow -- origin "${commit:-HEAD}" || return
  fi
  commit=$(fetched "${commit:-$1}") && git merge-base "$commit" HEAD
}

# GitHub checks out the merge of the pull request into its base. A shallow clone hides the parents from all but cat-file.
of_pull_request() {
  local first second
  { read -r first && read -r second; } < <(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p') || true
  if [[ ${second:-} == "$(event .pull_request.head.sha)" ]]; then
    fetched "$first"
  else
    fork_point "$(event .pull_request.base.sha)"
  fi
}

# A topic branch answers for all its commits, or else a harmless second push would pass what the first one broke.
of_push() {
  local default_branch
  default_branch=$(event .repository.default_branch)
  if [[ -n $default_branch && $(event .ref) != "refs/heads/$default_branch" ]]; then
    fork_point "origin/$default_branch"
  else
    fetched "$(event .before)"
  fi
}

of_event() {
  # These do not go with --base.
  [[ ! " $INPUT_ARGS " =~ [[:space:]]--(base|fix|diff|write-baseline)[[:space:]=] ]] || return 0
  case $GITHUB_EVENT_NAME in
    pull_request) of_pull_request ;;
    merge_group) fetched "$(event .merge_group.base_sha)" ;;
    push) of_push ;;
  esac
}

case $INPUT_BASE in
  none | "") commit= ;;
  auto)
    if ! commit=$(of_event); then
      echo "::warning title=afflint::No earlier commit could be fetched to compare with, so every finding is reported"
    fi
    ;;
  # If git cannot find it, afflint says so.
  *) commit=$(fork_point "$INPUT_BASE") || commit=$INPUT_BASE ;;
esac
echo "commit=$commit" >>"$GITHUB_OUTPUT"
