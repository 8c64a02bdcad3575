#!/bin/sh
# Regenerates the Python code and type stubs beside offloading.proto. Needs the `dev` extra.
# With --check it changes nothing, and fails if they are stale.
set -eu
cd "$(dirname "$0")"
PATH="$PWD/../.venv/bin:$PATH"

generate_in() {
    python -m grpc_tools.protoc --proto_path=. \
        --python_out="$1" --grpc_python_out="$1" --mypy_out="quiet:$1" --mypy_grpc_out="quiet:$1" \
        edgepick/v1/offloading.proto
}

if [ "${1:-}" != --check ]; then
    generate_in .
    exit
fi
fresh=$(mktemp -d)
trap 'rm -r "$fresh"' EXIT
generate_in "$fresh"
for file in "$fresh"/edgepick/v1/*; do
    kept=${file#"$fresh"/}
    cmp -s "$file" "$kept" || { echo "proto/$kept is stale: run proto/generate.sh" >&2; exit 1; }
done
