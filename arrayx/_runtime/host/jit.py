"""From LLVM's IR to functions in memory. Importing this loads LLVM, which takes as long as importing NumPy."""

from functools import cache
from itertools import count as counter
from typing import Any, NamedTuple

import llvmlite
from llvmlite import binding

from arrayx._config.counters import count
from arrayx._runtime import disk_cache

_names = counter()
# LLVM crashes if a module outlives its context. Ctrl-C may leave one unclosed, and its context then stays here.
_open_contexts: list[Any] = []


class NotExecutable(Exception):
    """The system lets this process make no memory executable."""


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
        return "+f16c" in self.features or self.triple.startswith(("aarch64", "arm64"))


@cache
def host() -> Processor:
    triple = binding.get_process_triple()
    triple += "-elf" * ("windows" in triple)  # an object in Windows' own format needs its C runtime to be linked
    return Processor(triple, binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten())


@cache
def _machine(processor: Processor, level: int) -> Any:
    _linker()  # which loads the host's target. The others would take 10 MB
    if processor.triple != host().triple:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
    target = binding.Target.from_triple(processor.triple)
    # The linker may put constants at any distance from the code, so that needs whole addresses for them.
    return target.create_target_machine(processor.name, processor.features, opt=level, codemodel="large")


@cache
def _linker() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.create_lljit_compiler()


def object_code(source: str, processor: Processor, *, is_quick: bool = False) -> bytes:
    """The source has its vectors spelt out, so no optimisation pass runs, and none can change its arithmetic."""
    _open_contexts.append(context := binding.create_context())
    with binding.parse_assembly(source, context) as module:
        module.triple = processor.triple
        module.verify()
        code: bytes = _machine(processor, 0 if is_quick else 2).emit_object(module)
    _open_contexts.remove(context)
    context.close()
    return code


def _key(source: str, *, is_quick: bool) -> str:
    return repr((llvmlite.__version__, disk_cache.version_of("_runtime/host/jit.py"), host(), is_quick, source))


def cached(source: str, *, is_quick: bool = False) -> bytes | None:
    return disk_cache.load(_key(source, is_quick=is_quick))


def compiled(source: str, *, is_quick: bool = False) -> bytes:
    """If it `is_quick`, LLVM takes no care over instructions and registers."""
    if (code := cached(source, is_quick=is_quick)) is None:
        code = object_code(source, host(), is_quick=is_quick)
        count("compiles")
        disk_cache.save(_key(source, is_quick=is_quick), code)
    return code


def load(code: bytes, functions: list[str]) -> tuple[list[int], object]:
    """The functions' addresses, and what keeps them in memory for as long as it lives."""
    builder = binding.JITLibraryBuilder().add_object_img(code)
    for function in functions:
        builder.export_symbol(function)
    try:
        library = builder.link(_linker(), f"arrayx{next(_names)}")
    except RuntimeError as error:
        if "materialize" not in str(error):
            raise
        raise NotExecutable(str(error)) from None
    return [library[function] for function in functions], library
