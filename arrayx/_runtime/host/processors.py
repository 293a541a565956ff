"""The processor that code is compiled for. NumPy has already looked at it, and LLVM need not be loaded to ask."""

import sys
from functools import cache
from typing import NamedTuple

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from arrayx._runtime.host.linking import NotExecutable

# LLVM's names for the features that our code gains from, and NumPy's.
_X86_FEATURES = {name: name.upper().replace(".", "") for name in ["sse2", "sse4.1", "sse4.2", "avx2", "f16c"]}
_X86_FEATURES |= {f"avx512{name}": f"AVX512{name.upper()}" for name in ("f", "bw", "dq", "vl", "vbmi")}


class Processor(NamedTuple):
    triple: str
    name: str
    features: str

    @property
    def vector_bytes(self) -> int:
        return 64 if "+avx512bw" in self.features else 32 if "+avx2" in self.features else 16

    @property
    def has_masks(self) -> bool:
        return "+avx512bw" in self.features

    @property
    def rounds_vectors(self) -> bool:
        return "+sse4.1" in self.features or not self.triple.startswith("x86")

    @property
    def converts_float16(self) -> bool:
        return "+f16c" in self.features or self.triple.startswith("aarch64")


@cache
def host() -> Processor:
    """Objects are ELF on every system, and only Windows on x86 calls functions in another way than Linux."""
    if __cpu_features__["ASIMD"] and sys.maxsize >> 32:
        return Processor("aarch64-unknown-linux-gnu", "generic", "+neon,+reserve-x18")  # which other systems keep
    if __cpu_features__["SSE2"] and sys.maxsize >> 32:
        features = ",".join([f"+{name}" for name, known_as in _X86_FEATURES.items() if __cpu_features__[known_as]])
        return Processor(
            f"x86_64-{'pc-windows-msvc-elf' if sys.platform == 'win32' else 'unknown-linux-gnu'}", "x86-64", features
        )
    raise NotExecutable("arrayx compiles only for x86-64 and aarch64")
