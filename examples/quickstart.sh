#!/bin/bash
set -euo pipefail

usage() {
    cat <<END
Usage: $0 [--bin FOLDER] [--out FOLDER] [--captures]
Installs the packages that are missing, builds cutline, and shows it finding the fault in each
example workload and confirming the fix. With a GPU the workloads are recorded here; without one,
the captures in examples/captures are used.

  --bin FOLDER  use the cutline that is in FOLDER, and build nothing
  --out FOLDER  where the traces, plots and pages go (default: examples/out)
  --captures    use the captures even if there is a GPU
END
}

root=$(cd "$(dirname "$0")/.." && pwd)
bin=
out=$root/examples/out
record=true
while (($#)); do
    case $1 in
    --bin) bin=$(realpath "${2:?--bin needs a folder}") && shift ;;
    --out) out=$(realpath -m "${2:?--out needs a folder}") && shift ;;
    --captures) record=false ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
    esac
    shift
done
mkdir -p "$out"

if [[ ! $bin ]]; then
    "$root/scripts/install-packages.sh" build
    echo "Building cutline in $root/build, which takes a minute or two."
    if ! "$root/scripts/build.sh" "$root/build" -DBUILD_TESTING=OFF >"$out/build.log" 2>&1; then
        tail -n 40 "$out/build.log" >&2
        echo "The build failed; $out/build.log has all of its output." >&2
        exit 1
    fi
    bin=$root/build/bin
fi
PATH=$bin:$PATH
cd "$out"

if $record && ! { [[ -x $bin/cutline-pipeline ]] && cutline doctor &>/dev/null; }; then
    echo "Nothing can be recorded here, as that needs a GPU and a build with the CUDA Toolkit."
    record=false
fi
if ! $record; then
    echo "Using examples/captures, which cutline recorded on an NVIDIA H100."
fi

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

demonstrate() {
    local name=$1 story=$2 kinds=$3 form
    printf '\n==== %s: %s\n' "$name" "$story"
    for form in faulty tuned; do
        if $record; then
            show cutline record --force -o "$name-$form.sqlite" -- "cutline-$name" "--$form"
        else
            cp -f "$root/examples/captures/$name-$form.sqlite" .
        fi
    done
    local both=("$name-faulty.sqlite" "$name-tuned.sqlite" --range timed)
    show cutline report "$name-faulty.sqlite" --range timed
    show cutline plot "${both[@]}" --kind "$kinds" -o "$name.svg"
    # The verdict ends at the first empty line. The page has the rest.
    show cutline diff "${both[@]}" | sed '3,${/^$/,$d}'
    cutline diff "${both[@]}" -o "$name.html"
}

demonstrate pipeline "two \"asynchronous\" uploads run one after the other" timeline
demonstrate share "two processes share a link, and one is starved" timeline,bandwidth
demonstrate texture "eight threads each wait for a context" timeline,startup
demonstrate streams "22 streams never overlap a copy with a kernel" timeline,overlap
demonstrate exchange "results travel between lanes by way of the host" timeline

cat <<END

Each workload's plot (.svg), page (.html) and traces are in $out
docs/tutorial.md goes through one of them. For a program of your own:

    export PATH=$(printf %q "$bin"):\$PATH
    cutline record -- ./app
    cutline report
END
