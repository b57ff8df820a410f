#!/bin/bash
set -euo pipefail

usage() {
    cat <<END
Usage: $0 [-B FOLDER] [-DNAME=VALUE]... [CTEST_OPTION]...
Installs the packages that are missing, builds in FOLDER (default: build), runs every test through
ctest, and says what was skipped. -D options go to CMake, and the rest, such as -R diff, to ctest.
Set CUTLINE_TEST_TRACES to a folder of reference traces to run the tests that read them.
END
}

root=$(cd "$(dirname "$0")/.." && pwd)
build=$root/build
cmake_options=(-DBUILD_TESTING=ON)
ctest_options=()
while (($#)); do
    case $1 in
    -h | --help) usage && exit ;;
    -B) build=${2:?-B needs a folder} && shift ;;
    -D*) cmake_options+=("$1") ;;
    *) ctest_options+=("$1") ;;
    esac
    shift
done

"$root/scripts/install-packages.sh" build test
"$root/scripts/build.sh" "$build" "${cmake_options[@]}"

status=0
ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel "$(nproc)" \
    "${ctest_options[@]}" || status=$?

# ctest hides what passing tests print, which is where pytest and cmocka say what they skipped.
awk '/^SKIPPED \[/ { count = substr($2, 2) + 0; sub(/^[^:]*(:[0-9]+)?: /, ""); skipped[$0] += count }
     /^\[ +SKIPPED +\] [a-z]/ { skipped[$NF] = 1 }
     END { for (reason in skipped) print "Skipped " skipped[reason] ": " reason }' \
    "$build/Testing/Temporary/LastTest.log" | sort -k 3
if [[ ! -e $build/lib/cutline ]]; then
    echo "Built without the CUDA Toolkit: the collector and the workloads were not tested."
fi
exit "$status"
