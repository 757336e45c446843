#!/usr/bin/env bash
# Puts afflint into a folder of the runner's.
#   install.sh download   takes the release binary, if the action's ref has one; sets found, folder and cache-key
#   install.sh build      builds the action's own source
set -euo pipefail

folder=$RUNNER_TEMP/afflint/bin

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1
}

# A branch moves, so the cache is keyed by the source and not by the ref.
source_hash() {
  cd "$GITHUB_ACTION_PATH"
  find Cargo.toml Cargo.lock src rules -type f | LC_ALL=C sort | while IFS= read -r file; do
    echo "$file"
    cat "$file"
  done | sha256
}

release_target() {
  case $RUNNER_OS-$RUNNER_ARCH in
    Linux-X64) echo x86_64-unknown-linux-musl ;;
    Linux-ARM64) echo aarch64-unknown-linux-musl ;;
    macOS-X64) echo x86_64-apple-darwin ;;
    macOS-ARM64) echo aarch64-apple-darwin ;;
    Windows-X64) echo x86_64-pc-windows-msvc ;;
  esac
}

download() {
  local target url archive=$RUNNER_TEMP/afflint/release.tar.gz found=false
  target=$(release_target)
  url=$GITHUB_SERVER_URL/${ACTION_REPOSITORY:-}/releases/download/${ACTION_REF:-}/afflint-$target.tar.gz
  mkdir -p "$folder"
  if [[ -n $target && ${ACTION_REF:-} =~ ^v[0-9]+\.[0-9]+\.[0-9]+ ]] && fetch "$url" >"$archive"; then
    if [[ $(fetch "$url.sha256" | cut -d' ' -f1) != "$(sha256 <"$archive")" ]]; then
      echo "::error title=afflint::$url does not match its published checksum"
      exit 2
    fi
    (cd "$folder" && tar -xzf -) <"$archive"
    found=true
  fi
  {
    echo "found=$found"
    echo "folder=$folder"
    # A build needs the C library of the image that made it.
    echo "cache-key=afflint-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$(source_hash)"
  } >>"$GITHUB_OUTPUT"
}

fetch() {
  curl --fail --silent --location --retry 2 --max-time 120 "$1"
}

build() {
  if ! command -v cargo >/dev/null; then
    echo "::error title=afflint::This ref has no release binary, and building one needs Rust: install it in an earlier step"
    exit 2
  fi
  # Not in the workspace, whose rust-toolchain.toml and .cargo are for another project.
  cd "$GITHUB_ACTION_PATH"
  cargo install --locked --force --no-track --path . --root "$RUNNER_TEMP/afflint"
}

case ${1:-} in
  download) download ;;
  build) build ;;
  *) echo "usage: install.sh download|build" >&2 && exit 2 ;;
esac
