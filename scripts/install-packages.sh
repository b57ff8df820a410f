#!/bin/bash
# The one list of the Debian and Ubuntu packages that cutline needs.
set -euo pipefail

usage() {
    echo "Usage: $0 [--list] GROUP..."
    echo "Installs the packages of each GROUP that are missing, or lists them all."
    echo "Groups: build (to build and use cutline), test, lint."
}

packages_of() {
    case $1 in
    build)
        echo build-essential cmake ninja-build
        echo libsqlite3-dev libyajl-dev zlib1g-dev libiberty-dev libdw-dev
        echo libxxhash-dev uthash-dev
        echo gnuplot-nox sqlite3
        ;;
    test)
        echo libcmocka-dev python3-pytest openmpi-bin
        echo git file groff-base zsh
        # Ubuntu has Chromium only as a snap; the test that loads a page then skips.
        if grep -qx ID=debian /etc/os-release; then echo chromium; fi
        ;;
    lint)
        echo clang-format clang-tidy shellcheck mypy
        ;;
    *)
        usage >&2
        return 2
        ;;
    esac
}

case ${1:---help} in
-h | --help) usage && exit ;;
--list) list=true && shift ;;
*) list=false ;;
esac

wanted=$(for group; do packages_of "$group" || exit; done | xargs -n 1)
if $list; then
    echo "$wanted"
    exit
fi
if ! command -v apt-get >/dev/null; then
    echo "No apt-get here. Going on in the hope that this system has its own form of:" >&2
    xargs <<<"$wanted" >&2
    exit
fi

missing=()
for package in $wanted; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
        missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing missing packages: ${missing[*]}"
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
((EUID == 0)) || apt=(sudo "${apt[@]}")
# One unreachable source makes the update fail, though the rest may have all that is needed.
"${apt[@]}" update || true
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
