#!/usr/bin/env bash
# Packs a built binary as a release holds it and install.sh expects it: archive.sh BINARY_FOLDER TARGET OUT_FOLDER
set -euo pipefail

binary=afflint
[[ $2 != *windows* ]] || binary=afflint.exe
archive=afflint-$2.tar.gz
project=$(cd "$(dirname "$0")/.." && pwd)

mkdir -p "$3"
tar -czf - -C "$1" "$binary" -C "$project" LICENSE >"$3/$archive"
cd "$3"
if command -v sha256sum >/dev/null; then sha256sum "$archive"; else shasum -a 256 "$archive"; fi >"$archive.sha256"
