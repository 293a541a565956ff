"""Objects of the user's classes. One that native code makes has only its attributes, until something needs it whole.

What a class has is looked up while compiling, on the guard that it has not changed since.
"""

import sys
from functools import reduce
from types import FunctionType, MemberDescriptorType
from typing import Any

import numpy as np

from arrayx._accelerator.loops.lowering.builder import NEWS, Builder, Operand
from arrayx._accelerator.loops.lowering.values import BOOL, Instance, Number, Reference, Value
from arrayx._accelerator.loops.machine import (
    NUMPY_HOOKS,
    Callee,
    class_passes_numpy,
    class_version,
    has_own_class,
    sets_plainly,
    type_of_kind,
)
from arrayx._accelerator.sites import member


def class_of(builder: Builder, value: Reference) -> Operand:
    """The machine refuses to change that."""
    return builder.pure(f"load i64, ptr {builder.pointer(value.address, 'type')}")


def guard_version(builder: Builder, address: Operand, kind: type) -> bool:
    """Guard that the class at an address is this one, as it is now. False if CPython keeps no versions for it."""
    if version := class_version(kind):
        found = builder.pure(f"load i32, ptr {builder.pointer(address, 'version')}")
        builder.guard(builder.compare("eq", builder.pure(f"zext i32 {found} to i64"), builder.address(version)))
    return bool(version)


def found_by(builder: Builder, routine: str, *args: Operand) -> Operand:
    """The address of an object, on the guard that the routine finds one."""
    found = builder.emit(f"call i64 {builder.routine(routine)}({', '.join([f'i64 {x}' for x in args])}) strictfp")
    builder.guard(builder.negate(builder.compare("eq", found, 0)))
    return found


def attribute_at(builder: Builder, owner: Reference, callee: Callee) -> Operand:
    """The object in the place where the instruction has always found it."""
    blame, builder.blame = builder.blame, NEWS
    found = found_by(builder, "read_place", owner.address, builder.address(callee.version), callee.place)
    builder.blame = blame
    return found


def answer_of(builder: Builder, routine: str, *args: Operand) -> str:
    """Of a routine that gives 2 if it cannot tell."""
    found = builder.call(routine, *args)
    builder.guard(builder.pure(f"icmp ult i32 {found}, 2"))
    return builder.pure(f"icmp ne i32 {found}, 0")


def expect_class(builder: Builder, value: Value | None, usual: type | None) -> type | None:
    """The class of an object, on the guard that it is the `usual` one if that is not known."""
    if isinstance(value, Instance):
        return value.kind
    is_known = isinstance(value, Reference) and usual and guard_version(builder, class_of(builder, value), usual)
    return usual if is_known else None


def is_instance(builder: Builder, value: Value | None, classes: tuple[type, ...]) -> str | None:
    if isinstance(value, Reference):
        found = [answer_of(builder, "has_class", value.address, builder.address(id(kind))) for kind in classes]
        return reduce(builder.either, found, "false")
    if isinstance(value, Instance) and has_own_class(value.kind):
        own = [value.kind]
    else:
        own = [*map(_class_of_number, value.kinds)] if isinstance(value, Number) else []
    answers = {issubclass(kind, classes) for kind in own}
    return str(answers.pop()).lower() if len(answers) == 1 else None


def _class_of_number(kind: int) -> type:
    found = bool if kind == BOOL else type_of_kind(kind)
    return found.type if isinstance(found, np.dtype) else found


def passes_numpy(instance: Instance) -> bool:
    return class_passes_numpy(instance.kind) and instance.fields.keys().isdisjoint(NUMPY_HOOKS)


def method_of(instance: Instance, name: str) -> FunctionType | None:
    found = member(instance.kind, name)
    return found if type(found) is FunctionType and name not in instance.fields else None


def can_set(kind: type, name: str) -> bool:
    """Whether setting the attribute only stores it, and its objects have room for that."""
    has_room = _is_slot(kind, name) or (bool(kind.__dictoffset__) and not _is_data_descriptor(member(kind, name)))
    return has_room and sets_plainly(kind, name) and not issubclass(kind, tuple)


def _is_slot(kind: type, name: str) -> bool:
    found = member(kind, name)
    return type(found) is MemberDescriptorType and found.__name__ == name and found.__objclass__ in kind.__mro__


def _is_data_descriptor(found: object) -> bool:
    return any(member(type(found), name) is not None for name in ("__set__", "__delete__"))


def fields_of(kind: Any) -> tuple[str, ...] | None:
    """The parameters of a named tuple or a dataclass that runs no code of the user's, if each becomes an attribute."""
    maker = member(kind, "__new__").__func__ if issubclass(kind, tuple) else member(kind, "__init__")
    if type(maker) is not FunctionType or maker.__code__.co_kwonlyargcount:
        return None
    names = maker.__code__.co_varnames[1 : maker.__code__.co_argcount]
    if issubclass(kind, tuple):
        getters = [member(kind, name) for name in names]
        places = [getter.__reduce__()[1][0] for getter in getters if type(getter).__name__ == "_tuplegetter"]
        return names if places == [*range(len(names))] else None
    is_stored = all(_is_slot(kind, name) or not _is_data_descriptor(member(kind, name)) for name in names)
    return names if is_stored and names == tuple([f.name for f in sys.modules["dataclasses"].fields(kind)]) else None
