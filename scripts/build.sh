#!/bin/bash
# Usage: scripts/build.sh FOLDER [CMAKE_OPTION]...
# Configures and builds everything in FOLDER, which keeps its generator if it already has one.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
folder=$1
shift
if command -v ninja >/dev/null; then
    export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
fi
# The CUDA Toolkit's installer leaves it off the PATH, where CMake looks first.
PATH=$PATH:/usr/local/cuda/bin cmake -S "$root" -B "$folder" "$@"
cmake --build "$folder" --parallel "$(nproc)"
