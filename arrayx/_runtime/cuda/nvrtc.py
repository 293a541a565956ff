"""Compiling CUDA source. This needs no GPU."""

from functools import cache
from importlib.resources import files
from typing import Any

from cuda.bindings import nvrtc

from arrayx._config.counters import count
from arrayx._runtime import disk_cache

# IEEE arithmetic: no contraction to FMA, exact division and roots, subnormals kept.
_OPTIONS = ["--std=c++17", "--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"]


@cache
def prelude() -> str:
    return "".join(files(__package__).joinpath(f"{name}.cuh").read_text() for name in ("prelude", "guarded", "halves"))


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise RuntimeError(f"NVRTC failed: {result[0].name}")
    return result[1] if len(result) > 1 else None


def can_compile_for(architecture: str) -> bool:
    return int(architecture) in _checked(nvrtc.nvrtcGetSupportedArchs())


def compile_source(source: str, architecture: str) -> bytes:
    """The cubin for a compute capability such as "90"."""
    options = [option.encode() for option in (*_OPTIONS, f"--gpu-architecture=sm_{architecture}")]
    program = _checked(nvrtc.nvrtcCreateProgram((prelude() + source).encode(), b"arrayx.cu", 0, [], []))
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(_checked(nvrtc.nvrtcGetProgramLogSize(program)))
            _checked(nvrtc.nvrtcGetProgramLog(program, log))
            raise RuntimeError(f"a CUDA kernel did not compile:\n{log.decode()}")
        cubin = bytearray(_checked(nvrtc.nvrtcGetCUBINSize(program)))
        _checked(nvrtc.nvrtcGetCUBIN(program, cubin))
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return bytes(cubin)


def cubin(source: str, architecture: str) -> bytes:
    """Like `compile_source`, through the disk cache."""
    key = repr((nvrtc.nvrtcVersion()[1:], architecture, _OPTIONS, prelude(), source))
    code = disk_cache.load(key)
    if code is None:
        code = compile_source(source, architecture)
        count("compiles")
        disk_cache.save(key, code)
    return code
