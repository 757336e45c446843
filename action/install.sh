#!/usr/bin/env bash
# Puts afflint into a folder of the runner's, and that folder on the PATH of later steps.
#   install.sh download   takes the release binary, if the action's source has one; sets found, folder and cache-key
#   install.sh build      builds the action's own source
set -euo pipefail
# shellcheck source=action/common.sh
source "$(dirname "$0")/common.sh"

folder=$RUNNER_TEMP/afflint/bin

release_target() {
  case $RUNNER_OS-$RUNNER_ARCH in
    Linux-X64) echo x86_64-unknown-linux-musl ;;
    Linux-ARM64) echo aarch64-unknown-linux-musl ;;
    macOS-X64) echo x86_64-apple-darwin ;;
    macOS-ARM64) echo aarch64-apple-darwin ;;
    Windows-X64) echo x86_64-pc-windows-msvc ;;
  esac
}

fetch() {
  curl --fail --silent --location --retry 2 --max-time 120 "$1"
}

# release_url SOURCE_HASH: the archive of the release that was built from this very source, or nothing.
# The action's ref may be a commit or a branch, so the release is found by the crate's version.
release_url() {
  local target version url
  target=$(release_target)
  version=$(sed -n 's/^version = "\(.*\)".*/\1/p' "$project/Cargo.toml" | head -n 1)
  url=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version/afflint-$target.tar.gz
  if [[ -n $ACTION_REPOSITORY && -n $target && $(fetch "$url.source") == "$1" ]]; then
    echo "$url"
  fi
}

download() {
  local source url archive=$RUNNER_TEMP/afflint/release.tar.gz found=false
  source=$(source_hash)
  url=$(release_url "$source")
  mkdir -p "$folder"
  if [[ -n $url ]] && fetch "$url" >"$archive"; then
    if [[ $(fetch "$url.sha256" | cut -d' ' -f1) != "$(sha256 <"$archive")" ]]; then
      echo "::error title=afflint::$url does not match its published checksum"
      exit 2
    fi
    (cd "$folder" && tar -xzf -) <"$archive"
    found=true
  fi
  echo "$folder" >>"$GITHUB_PATH"
  {
    echo "found=$found"
    echo "folder=$folder"
    # A build needs the C library of the image that made it.
    echo "cache-key=afflint-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$source"
  } >>"$GITHUB_OUTPUT"
}

build() {
  if ! command -v cargo >/dev/null; then
    echo "::error title=afflint::This ref has no release binary, and building one needs Rust: install it in an earlier step"
    exit 2
  fi
  if [[ $GITHUB_EVENT_NAME == pull_request ]]; then
    echo "::notice title=afflint::This build serves only this pull request. Run the action on the default branch too, and all will share one."
  fi
  # Not in the workspace, whose rust-toolchain.toml and .cargo are for another project.
  cd "$project"
  cargo install --locked --force --no-track --path . --root "$RUNNER_TEMP/afflint"
}

case ${1:-} in
  download) download ;;
  build) build ;;
  *) echo "usage: install.sh download|build" >&2 && exit 2 ;;
esac
