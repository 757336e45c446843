# shellcheck shell=bash
# What the action's scripts share. All are written for bash 3.2, which macOS has.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1
}

# Names the source that a binary is built from, whatever ref led to it and whatever line ends it was checked out with.
source_hash() (
  cd "$project" || exit
  find Cargo.toml Cargo.lock src rules -type f | LC_ALL=C sort | while IFS= read -r file; do
    echo "$file"
    cat "$file"
  done | LC_ALL=C tr -d '\r' | sha256
)

# event FILTER: a field of the event that started the workflow, or nothing.
event() {
  jq --raw-output "$1 // empty" <"$GITHUB_EVENT_PATH" | tr -d '\r'
}

# cut_to BYTES FILE: a Markdown report, cut at a line if it is longer than GitHub takes.
cut_to() {
  if (($(wc -c <"$2") <= $1)); then
    cat "$2"
  else
    head -c "$1" "$2" | LC_ALL=C sed '$d'
    # The cut may fall among the folded warnings.
    printf '\n</details>\n\nThe report is cut here, at the most that GitHub takes.\n'
  fi
}
