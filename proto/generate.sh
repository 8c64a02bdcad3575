#!/bin/sh
# Regenerates the Python code and type stubs beside offloading.proto. Needs the `dev` extra.
# With --check it changes nothing, and fails if they are stale.
set -eu
cd "$(dirname "$0")"
PATH="$PWD/../.venv/bin:$PATH"

# Generated code refuses runtimes older than its generator, so this one is as old as the SDK's floors.
# It cannot share the project's environment, and has no wheels for newer Pythons.
old_protoc() {
    uv run --quiet --no-project --isolated --python '>=3.10,<3.13' \
        --with grpcio-tools==1.62.3 --with grpcio==1.62.3 --with protobuf==4.25.9 \
        python -m grpc_tools.protoc "$@"
}

generate_in() {
    old_protoc --proto_path=. \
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
