#!/usr/bin/env bash
# Usage: tools/sanitize.sh PYTHON ARGUMENT...
# Builds a scratch copy with AddressSanitizer and UBSan, and runs Python there. Any report ends its process.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tar -c --format=posix --exclude '*.so' --exclude __pycache__ \
    arrayx benchmarks conformance docs tests tools README.md ./*.toml setup.py | tar -x -C "$scratch"
cd "$scratch"
export ARRAYX_SANITIZE=1 ARRAYX_TEST_DEVICES=cpu ARRAYX_CACHE_DIR="$scratch/cache" PYTHONPATH="$scratch"
"$1" setup.py -q build_ext -i

# Reports go to files, since pytest captures standard error. Python never frees all it has, so leaks have own tests.
export ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1:log_path=$scratch/report"
export UBSAN_OPTIONS="print_stacktrace=1:log_path=$scratch/report"
# The sanitizer must find C++'s runtime at start-up, or it fails on the first exception that XLA throws.
preload="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)"
# Under the sanitizer a library cannot load its neighbours by its own run path, as NVRTC does.
packages=$("$1" -c "import sysconfig; print(sysconfig.get_path('platlib'))")
export LD_LIBRARY_PATH="$(printf '%s:' "$packages"/nvidia/*/lib)${LD_LIBRARY_PATH:-/usr/lib}"
status=0
PYTHONMALLOC=malloc LD_PRELOAD="$preload" "$@" || status=$?
if grep -s -h -A 40 -E 'ERROR|runtime error' report.*; then status=1; fi
exit $status
