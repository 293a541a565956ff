"""Builds the compiled modules. Everything else is in pyproject.toml."""

import os
import shlex
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

HOST, CORE, ACCELERATOR = Path("arrayx/_runtime/host"), Path("arrayx/_core"), Path("arrayx/_accelerator")

# The sources are C with GNU's extensions, so they need GCC or Clang, on Windows too.
COMPILER = os.environ.get("CC") or sysconfig.get_config_var("CC") or "gcc"
MACROS = subprocess.check_output([*shlex.split(COMPILER), "-dM", "-E", "-"], input="", text=True).split()
IS_CLANG, IS_WINDOWS = "__clang__" in MACROS, "_WIN32" in MACROS

# No contraction to FMA, so that arithmetic has NumPy's bits. Integers wrap, as NumPy's do.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fwrapv", "-fno-math-errno", "-fno-trapping-math", "-fopenmp-simd"]
FLAGS += ["-fvisibility=hidden", "-fsigned-char"]
if IS_WINDOWS:  # where GCC would join a sine and a cosine into MinGW's `cexp`, and does not align its stack for vectors
    FLAGS += ["-DMS_WIN64=", "-include", str(HOST / "windows_math.h"), "-fno-builtin-sin", "-fno-builtin-cos"]
    FLAGS += ["-fno-builtin-sinf", "-fno-builtin-cosf", *["-Wa,-muse-unaligned-vector-move"] * (not IS_CLANG)]
else:
    FLAGS += ["-fno-plt"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if os.environ.get("ARRAYX_SANITIZE") else []
if SANITIZERS:  # a free list would hide the use of an object that is gone
    FLAGS += [*SANITIZERS, "-Og", "-g1", "-DCYTHON_USE_FREELISTS=0"]
# The core is made of short loops and small helpers, in which GCC would soon stop inlining.
GCC_INLINING = ["max-inline-insns-single=1500", "inline-unit-growth=200", "large-function-growth=1000"]
CORE_FLAGS = ["-fno-tree-vectorize", *[f"--param={limit}" for limit in GCC_INLINING if not IS_CLANG]]
CORE_FLAGS += ["-Wno-maybe-uninitialized"] * (not IS_CLANG)  # of the fields of a value that has only its tag
DIRECTIVES = {"language_level": 3, "cdivision": True, "wraparound": False, "auto_pickle": False}
DIRECTIVES["nonecheck"] = bool(SANITIZERS)  # a field of None lies in other static data, where they see nothing wrong


def extension(source: Path, *more: Path, flags: Sequence[str] = ()) -> Extension:
    headers = [HOST / "system.h", HOST / "windows_math.h", HOST / "float_errors.h", HOST / "mappings.h"]
    if ACCELERATOR not in source.parents:
        headers = [*HOST.glob("*.h"), *CORE.glob("*.h")]
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(path) for path in (source, *more)],
        include_dirs=[np.get_include(), str(HOST), str(CORE), str(source.parent)],
        depends=[str(path) for path in sorted({*headers, *source.parent.glob("*.h")})],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
            # Cython finds a traceback's entries by line alone, and would mix up the files that a module includes.
            ("CYTHON_CLINE_IN_TRACEBACK", "1"),
            ("SANITIZED", str(int(bool(SANITIZERS)))),
        ],
        extra_compile_args=[*FLAGS, *flags, *os.environ.get("CFLAGS", "").split()],
        extra_link_args=[*SANITIZERS, *["-static", "-Wl,--allow-multiple-definition"] * IS_WINDOWS],
    )


EXTENSIONS = [
    *[extension(source, flags=[] if SANITIZERS else CORE_FLAGS) for source in sorted(CORE.glob("*.pyx"))],
    extension(HOST / "interpreter.pyx", *sorted(HOST.glob("*.c")), flags=["-funroll-loops"]),
    *[extension(HOST / f"{name}.pyx") for name in ("pool", "executable", "ufuncs")],
    *[extension(source, flags=[] if SANITIZERS else CORE_FLAGS) for source in sorted(ACCELERATOR.rglob("*.pyx"))],
    extension(Path("arrayx/_runtime/signals.pyx")),
    extension(Path("arrayx/_runtime/cuda/launching.pyx")),
]

setup(
    ext_modules=cythonize(EXTENSIONS, build_dir="build", compiler_directives=DIRECTIVES),
    options={"build_ext": {"parallel": True, **({"compiler": "mingw32"} if os.name == "nt" else {})}},
)
