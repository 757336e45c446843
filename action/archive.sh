#!/usr/bin/env bash
# Packs a built binary as a release holds it and install.sh expects it: archive.sh BINARY_FOLDER TARGET OUT_FOLDER
set -euo pipefail
# shellcheck source=action/common.sh
source "$(dirname "$0")/common.sh"

binary=afflint
[[ $2 != *windows* ]] || binary=afflint.exe
archive=afflint-$2.tar.gz

mkdir -p "$3"
tar -czf - -C "$1" "$binary" -C "$project" LICENSE >"$3/$archive"
echo "$(sha256 <"$3/$archive")  $archive" >"$3/$archive.sha256"
source_hash >"$3/$archive.source"
