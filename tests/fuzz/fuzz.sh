#!/bin/bash
# Fuzzes the readers with libFuzzer under ASan and UBSan, one format after another. Needs clang and
# its runtime (libclang-rt-dev). The build, the corpus and any crashing input stay in FOLDER.
set -euo pipefail

folder=${1:?usage: $0 FOLDER [SECONDS-PER-FORMAT]}
seconds=${2:-60}
root=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$folder"
cd "$folder"

CC=clang cmake -S "$root" -B build -DCUTLINE_CUDA=OFF -DBUILD_TESTING=OFF \
    -DCUTLINE_SANITIZE=address,undefined,fuzzer-no-link
cmake --build build -j "$(nproc)" --target cutline
clang -g -fsanitize=address,undefined,fuzzer -D_GNU_SOURCE -I "$root/analyzer" \
    "$root/tests/fuzz/fuzz_trace.c" build/analyzer/libanalyzer.a -lsqlite3 -lz -lyajl -liberty \
    -ldw -o fuzz_trace

for format in kineto nsys nvprof cutline; do
    mkdir -p "corpus/$format"
    seed=corpus/$format/seed
    rm -f "$seed"
    if [[ $format == cutline ]]; then
        build/bin/cutline import corpus/nsys/seed -o "$seed"
    else
        PYTHONPATH=$root/tests/cli python3 -B -c \
            "import pathlib, samples; samples.write_sample('$format', pathlib.Path('$seed'))"
    fi
    # Small pages leave fewer empty bytes for mutations to miss on.
    [[ $format == kineto ]] || sqlite3 "$seed" "PRAGMA page_size = 512; VACUUM"
    ./fuzz_trace -max_total_time="$seconds" -timeout=10 "corpus/$format"
done
