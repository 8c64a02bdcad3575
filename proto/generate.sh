#!/bin/sh
# Regenerates the Python code and type stubs beside offloading.proto. Needs the `dev` extra.
set -eu
cd "$(dirname "$0")"
PATH="$PWD/../.venv/bin:$PATH"
python -m grpc_tools.protoc --proto_path=. \
    --python_out=. --grpc_python_out=. --mypy_out=quiet:. --mypy_grpc_out=quiet:. \
    edgepick/v1/offloading.proto
