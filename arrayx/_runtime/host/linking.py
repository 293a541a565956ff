"""Putting an ELF object of LLVM's into memory, so that code from the disk cache runs without LLVM being loaded.

An object has only functions and their constants. It is compiled for the large code model, so each reference is a whole
address, and the few kinds of relocation below are all that occur.
"""

import struct
from typing import NamedTuple

from arrayx._config import system
from arrayx._runtime.host.executable import Executable

_SYMBOLS, _RELOCATIONS = 2, 4  # types of section
_ALLOCATED = 2  # a section's flag
_UNDEFINED = 0  # a symbol's section
_X86_ADDRESS = 1
_AARCH64_MOVES = {264: 0, 266: 16, 268: 32, 269: 48}  # each takes the 16 bits of an address from there on


class NotExecutable(OSError):
    """This process cannot run the code."""


class _Section(NamedTuple):
    type: int
    flags: int
    offset: int
    size: int
    link: int  # of symbols: the section of their names
    info: int  # of relocations: the section that they change
    alignment: int


def load(code: bytes, functions: list[str]) -> tuple[list[int], Executable]:
    """The functions' addresses, and what keeps them in memory for as long as it lives."""
    table, entry_size, count = struct.unpack_from("<40xQ10xHH", code)
    sections = [_Section(*struct.unpack_from("<4xIQ8xQQIIQ", code, table + k * entry_size)) for k in range(count)]

    def contents(section: _Section) -> bytes:
        return code[section.offset : section.offset + section.size]

    image, starts = bytearray(), {}
    for number, section in enumerate(sections):
        if section.flags & _ALLOCATED:
            image += bytes(-len(image) % max(section.alignment, 1))
            starts[number] = len(image)
            image += contents(section)
    memory, [symbols] = Executable(len(image)), [section for section in sections if section.type == _SYMBOLS]
    strings, names, addresses = contents(sections[symbols.link]), [], []
    for at, number, offset in struct.iter_unpack("<I2xHQ8x", contents(symbols)):
        names.append(name := strings[at : strings.index(0, at)].decode())
        if name and number == _UNDEFINED and not (offset := system.helper_of_compilers(name)):
            raise NotExecutable(f"its code calls `{name}`")
        addresses.append(memory.address + starts[number] + offset if number in starts else offset)
    for section in sections:
        if section.type == _RELOCATIONS and section.info in starts:
            for place, kind, symbol, addend in struct.iter_unpack("<QIIq", contents(section)):
                _relocate(image, starts[section.info] + place, kind, addresses[symbol] + addend)
    if not memory.seal(bytes(image)):
        raise NotExecutable("the system lets this process make no memory executable")
    return [addresses[names.index(function)] for function in functions], memory


def _relocate(image: bytearray, place: int, kind: int, address: int) -> None:
    if kind == _X86_ADDRESS:
        struct.pack_into("<Q", image, place, address)
    elif kind in _AARCH64_MOVES:
        [instruction] = struct.unpack_from("<I", image, place)
        struct.pack_into("<I", image, place, instruction | (address >> _AARCH64_MOVES[kind] & 0xFFFF) << 5)
    else:
        raise NotExecutable(f"its code has a relocation of kind {kind}")
