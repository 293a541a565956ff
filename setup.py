"""Builds the compiled modules. Everything else is in pyproject.toml."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

HOST, CORE, ACCELERATOR = Path("arrayx/_runtime/host"), Path("arrayx/_core"), Path("arrayx/_accelerator")

# No contraction to FMA, so that arithmetic has NumPy's bits. Integers wrap, as NumPy's do.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fwrapv", "-fno-math-errno", "-fno-trapping-math", "-fopenmp-simd"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if os.environ.get("ARRAYX_SANITIZE") else []
if SANITIZERS:  # a free list would hide the use of an object that is gone
    FLAGS += [*SANITIZERS, "-O1", "-g1", "-DCYTHON_USE_FREELISTS=0"]
# The core is made of short loops and small helpers, in which GCC would soon stop inlining.
CORE_FLAGS = [
    "-fno-tree-vectorize",
    "--param=max-inline-insns-single=1500",
    "--param=inline-unit-growth=200",
    "--param=large-function-growth=1000",
]
DIRECTIVES = {"language_level": 3, "cdivision": True, "wraparound": False, "auto_pickle": False}


def extension(source: Path, *more: Path, flags: Sequence[str] = ()) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(path) for path in (source, *more)],
        include_dirs=[np.get_include(), str(HOST), str(CORE), str(source.parent)],
        depends=[
            str(path)
            for folder in ([source.parent] if ACCELERATOR in source.parents else [HOST, CORE])
            for path in sorted(folder.glob("*.h"))
        ],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"), ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION")],
        extra_compile_args=[*FLAGS, *flags, "-fvisibility=hidden", "-fno-plt", *os.environ.get("CFLAGS", "").split()],
        extra_link_args=SANITIZERS,
    )


EXTENSIONS = [
    *[extension(source, flags=[] if SANITIZERS else CORE_FLAGS) for source in sorted(CORE.glob("*.pyx"))],
    extension(HOST / "interpreter.pyx", *sorted(HOST.glob("*.c")), flags=["-funroll-loops"]),
    extension(HOST / "pool.pyx"),
    *[extension(source, flags=[] if SANITIZERS else CORE_FLAGS) for source in sorted(ACCELERATOR.rglob("*.pyx"))],
    extension(Path("arrayx/_runtime/signals.pyx")),
    extension(Path("arrayx/_runtime/cuda/launching.pyx")),
]

setup(
    ext_modules=cythonize(EXTENSIONS, build_dir="build", compiler_directives=DIRECTIVES),
    options={"build_ext": {"parallel": True}},
)
