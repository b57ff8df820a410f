#!/bin/bash
set -euo pipefail

usage() {
    cat <<END
Usage: $0 [-B FOLDER] [--fix] [FILE]...
Runs clang-format, clang-tidy, shellcheck, ruff and mypy on each FILE that they apply to; with no
FILE, on the whole tree. To check only what you changed:
    $0 \$(git diff --name-only main)

  -B FOLDER  a finished build, whose compile commands clang-tidy uses (default: build)
  --fix      let clang-format and ruff rewrite the files first

ruff is taken from \$RUFF or the PATH, or else installed into FOLDER with micromamba.
END
}

root=$(cd "$(dirname "$0")/.." && pwd)
build=$root/build
fix=false
files=()
while (($#)); do
    case $1 in
    -h | --help) usage && exit ;;
    -B) build=$(realpath "${2:?-B needs a folder}") && shift ;;
    --fix) fix=true ;;
    *) files+=("$(realpath -m --relative-to="$root" "$1")") ;;
    esac
    shift
done
cd "$root"
scripts/install-packages.sh lint
((${#files[@]})) || mapfile -t files < <(git ls-files --cached --others --exclude-standard)

formatted=() compiled=() shell=() python=() typed=()
for file in "${files[@]}"; do
    [[ -f $file ]] || continue
    case $file in
    *.c) formatted+=("$file") && compiled+=("$file") ;;
    *.h | *.cu | *.cuh) formatted+=("$file") ;;
    *.sh | .ci/run) shell+=("$file") ;;
    tests/*.py) python+=("$file") ;;
    *.py) python+=("$file") && typed+=("$file") ;;
    esac
done

failed=()
check() {
    echo "lint: $1"
    "${@:2}" || failed+=("$1")
}

find_ruff() {
    ruff=${RUFF:-$(command -v ruff || echo "$build/ruff/bin/ruff")}
    [[ -x $ruff ]] || micromamba create -q -y -p "$build/ruff" -c conda-forge ruff
}

# Files that this build leaves out, such as the collector without a toolkit, have no flags to use.
tidy() {
    local file
    [[ -f $build/compile_commands.json ]] || { echo "no build in $build; see --help" && return 1; }
    for file; do
        if grep -qF "/$file\"" "$build/compile_commands.json"; then
            echo "$file"
        else
            echo "not part of this build, so not checked: $file" >&2
        fi
    done | xargs -r -d '\n' -n 1 -P "$(nproc)" \
        clang-tidy --quiet -p "$build" --extra-arg=-fno-caret-diagnostics
}

if ((${#formatted[@]})); then
    if $fix; then clang-format -i "${formatted[@]}"; fi
    check clang-format clang-format --dry-run --Werror "${formatted[@]}"
fi
if ((${#shell[@]})); then
    check shellcheck shellcheck "${shell[@]}"
fi
if ((${#python[@]})); then
    find_ruff
    if $fix; then "$ruff" check -q --fix-only "${python[@]}" && "$ruff" format -q "${python[@]}"; fi
    check ruff "$ruff" check -q "${python[@]}"
    check "ruff format" "$ruff" format -q --check "${python[@]}"
fi
if ((${#typed[@]})); then
    # The example programs import frameworks that only a machine with a GPU has.
    check mypy mypy --strict --ignore-missing-imports --allow-untyped-decorators \
        --cache-dir "$build/mypy" "${typed[@]}"
fi
if ((${#compiled[@]})); then
    check clang-tidy tidy "${compiled[@]}"
fi
if ((${#failed[@]})); then
    echo "lint failed: ${failed[*]}" >&2
    exit 1
fi
