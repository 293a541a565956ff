"""From LLVM's IR to an object. Importing this loads LLVM, which takes half as long as importing NumPy."""

from functools import cache
from typing import Any

from llvmlite import binding

from arrayx._runtime.host.processors import Processor, host

# LLVM crashes if a module outlives its context. Ctrl-C may leave one unclosed, and its context then stays here.
_open_contexts: list[Any] = []


@cache
def _machine(processor: Processor, level: int) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    if processor.triple != host().triple:  # the other targets would take 10 MB
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
    target = binding.Target.from_triple(processor.triple)
    return target.create_target_machine(processor.name, processor.features, level, reloc="static", codemodel="large")


def exact_host() -> tuple[str, str]:
    """The processor's name and all its features, for code that another copy of LLVM has compiled for just those."""
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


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
