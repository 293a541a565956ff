#!/usr/bin/env bash
# Usage: tools/emulate.sh PYTHON aarch64|windows ARGUMENT...
# Cross-compiles a copy in build/, and runs that system's Python there: under QEMU's user mode, or under Wine.
# On Debian 12 the first needs qemu-user and gcc-aarch64-linux-gnu, and the second wine, gcc-mingw-w64-x86-64 and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1 system=$2 home=${EMULATED:-$PWD/build/emulated}/$2
shift 2
root=$home/root
packages="numpy llvmlite ml-dtypes array-api-compat array-api-extra pytest pytest-xdist hypothesis mpmath pandas scikit-learn"

install() { # a folder, a version of Python, and the platforms
    "$python" -m pip install -q --only-binary=:all: --target "$1" --python-version "$2" "${@:3}" $packages
}

prepare_aarch64() {
    mkdir -p "$home"/apt/{lists,archives}/partial
    touch "$home/apt/status"
    apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::Cache="$home/apt"
        -oDir::State::Lists="$home/apt/lists" -oDir::State::status="$home/apt/status")
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends python3 libpython3-dev libstdc++6
    for package in "$home"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
    install "$root/usr/lib/python3/dist-packages" 3.11 --platform=manylinux{2014,_2_27,_2_28}_aarch64
    # Python takes this script for itself, so that the processes that it starts are emulated too.
    printf '#!/bin/sh\nexec qemu-aarch64 -cpu neoverse-n1 -L "%s" -0 "$0" "${0}3.11" "$@"\n' "$root" > "$root/usr/bin/python"
    chmod +x "$root/usr/bin/python"
}

prepare_windows() {
    micromamba create -q -y -p "$root" --platform win-64 -c conda-forge python=3.12
    install "$root/Lib/site-packages" 3.12 --platform=win_amd64 colorama
    rm "$root/DLLs/_wmi.pyd" # Wine crashes in it, and `platform` does without
    # Python is built on the Universal C Runtime, which this compiler does not choose by itself.
    x86_64-w64-mingw32-gcc -dumpspecs | sed 's/-lmsvcrt/-lucrt/' > "$home/specs"
}

[ -e "$home/prepared" ] || { mkdir -p "$root" && "prepare_$system" && touch "$home/prepared"; }
mkdir -p "$home/copy"
git ls-files -co --exclude-standard | tar -c --ignore-failed-read -T - | tar -x -C "$home/copy"
cd "$home/copy"
export ARRAYX_TEST_DEVICES=cpu ARRAYX_TEST_EMULATED=1
if [ "$system" = aarch64 ]; then
    compiler=aarch64-linux-gnu-gcc suffix=.cpython-311-aarch64-linux-gnu.so libraries=""
    headers="-I$root/usr/include/python3.11 -idirafter $root/usr/include -I$root/usr/lib/python3/dist-packages/numpy/_core/include"
    emulated=("$root/usr/bin/python")
else
    compiler="x86_64-w64-mingw32-gcc -specs=$home/specs -D_UCRT" suffix=.pyd libraries="$root/python312.dll"
    headers="-I$root/include -I$root/Lib/site-packages/numpy/_core/include"
    export WINEPREFIX=$home/wine WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b WINEPATH=$root/Library/bin
    emulated=(wine "$root/python.exe")
fi
CC=$compiler LDSHARED="$compiler -shared $libraries" CPPFLAGS=$headers SETUPTOOLS_EXT_SUFFIX=$suffix \
    "$python" setup.py -q build_ext -i
exec "${emulated[@]}" "$@"
