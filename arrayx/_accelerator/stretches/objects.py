"""Tracing Python's objects: globals, attributes and containers, without running any of their code."""

from abc import ABCMeta
from collections.abc import Callable
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.sites import member
from arrayx._accelerator.stretches.trace import TYPE_GUARD, Trace
from arrayx._accelerator.stretches.values import INTEGERS, NUMBERS, SCALARS, Instance, Pack, Value

_METACLASSES = (type, ABCMeta)


class Method(Value):
    """Something that can only be called."""

    def __init__(self, call: Callable[[list[Value], dict[str, Value]], Value]) -> None:
        self.kind, self.call = Method, call


class Bound(Value):
    """A function of the user's with its first argument."""

    def __init__(self, function: Value, receiver: Value) -> None:
        self.kind, self.function, self.receiver = Bound, function, receiver


class Getter(Bound):
    """A property that has yet to be called."""


class Objects:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.assigned: dict[tuple[int, str], Value] = {}  # the globals that the stretch has, by their dictionary's id

    def load_global(self, globals: dict[str, Any], name: str, *, or_builtin: bool) -> Value:
        trace = self.trace
        if (id(globals), name) in self.assigned:
            return trace.latest(self.assigned[id(globals), name])
        if type(globals) is not dict:
            raise Refusal("its globals are no plain dictionary")
        if name not in globals and or_builtin:
            trace.require("{0} not in {1}", trace.constant(name), trace.constant(globals))
            builtins = globals["__builtins__"]
            globals = vars(builtins) if isinstance(builtins, ModuleType) else builtins
        return trace.load("{0}[{1}]", trace.constant(globals), trace.constant(name))

    def class_member(self, kind: type, name: str) -> Value:
        """The constant None if it has none."""
        return self.trace.load("member({0}, {1})", self.trace.constant(kind), self.trace.constant(name))

    def special_method(self, value: Value, name: str) -> Bound | None:
        if not is_users(value):
            return None
        function = self.class_member(value.kind, name)
        if function.kind is not FunctionType and function.kind is not type(None):
            raise Refusal(f"it works on a {value.kind.__name__}")
        return Bound(function, value) if function.kind is FunctionType else None

    def attribute(self, value: Value, name: str) -> Value:
        trace = self.trace
        if value.kind is ModuleType:
            trace.require(TYPE_GUARD, value, trace.constant(ModuleType))  # a module may change its class
            return self.load_global(vars(value.example), name, or_builtin=False)
        if value.kind in NUMBERS and name in ("real", "imag"):
            return trace.scalar(f"{{0}}.{name}", value)
        if isinstance(value, Instance):
            return self._virtual_attribute(value, name)
        if value.kind in _METACLASSES and member(value.kind, name) is None:
            return self._unwrapped(self.class_member(value.example, name), name)
        if not is_users(value):
            raise Refusal(f"it uses `{name}` of a {value.kind.__name__}, which arrayx does not know")
        found = trace.load("attribute({0}, {1})", value, trace.constant(name))
        if found.kind is property:
            return Getter(trace.load("{0}.fget", found), value)
        return found

    def _virtual_attribute(self, value: Instance, name: str) -> Value:
        if name in value.attributes:
            return self.trace.latest(value.attributes[name])
        found = self.class_member(value.kind, name)
        if found.kind is property:
            return Getter(self.trace.load("{0}.fget", found), value)
        return Bound(found, value) if found.kind is FunctionType else self._unwrapped(found, name)

    def _unwrapped(self, found: Value, name: str) -> Value:
        if found.kind is staticmethod:
            return self.trace.load("{0}.__func__", found)
        if found.kind is type(None) or (hasattr(found.kind, "__get__") and found.kind is not FunctionType):
            raise Refusal(f"its `{name}` is no plain attribute")
        return found

    def unbound(self, method: Value) -> Bound:
        assert method.kind is MethodType
        return Bound(self.trace.load("{0}.__func__", method), self.trace.load("{0}.__self__", method))

    def new_instance(self, kind: Value) -> Instance:
        """Before its `__init__`."""
        names = "__new__", "__setattr__", "__getattribute__", "__getattr__", "__del__"
        if kind.kind is not type or any(member(kind.example, name) is not member(object, name) for name in names):
            raise Refusal(f"it makes a {kind.example.__name__}")
        for name in names:
            wanted = self.trace.constant(member(object, name))
            self.trace.require("member({0}, {1}) is {2}", kind, self.trace.constant(name), wanted)
        return Instance(kind)

    def set_attribute(self, value: Instance, name: str, item: Value) -> None:
        found = self.class_member(value.kind, name)
        if hasattr(found.kind, "__set__") and found.kind.__name__ != "member_descriptor":
            raise Refusal(f"it sets `{name}`, which is no plain attribute")
        value.attributes[name] = item

    def sets_plainly(self, value: Value, name: str) -> bool:
        """Whether assigning the attribute runs no code of the user's."""
        if isinstance(value, Instance) or not is_users(value):
            return False
        setter, found = self.class_member(value.kind, "__setattr__"), self.class_member(value.kind, name)
        if setter.example is not member(object, "__setattr__") or found.kind not in (type(None), MemberDescriptorType):
            return False
        self.trace.require("{0} is {1}", setter, self.trace.constant(setter.example))
        return True

    def item(self, container: Value, key: Value) -> Value:
        trace = self.trace
        if isinstance(container, Pack) and key.kind in INTEGERS | {slice}:
            if key.kind is slice and not key.is_constant:
                raise Refusal("it slices a tuple")
            position = key.example if key.kind is slice else trace.fixed(key)
            items = trace.items(container)
            if key.kind is slice or -len(items) <= position < len(items):
                return Pack(container.kind, items[position]) if key.kind is slice else items[position]
        elif container.kind in (tuple, list, dict) and key.kind in SCALARS:
            trace.real(key)
            return trace.load("{0}[{1}]", container, key)
        raise Refusal(f"it indexes a {container.kind.__name__} by a {key.kind.__name__}")


def is_users(value: Value) -> bool:
    """Whether it is an object of a class that was written in Python, or holds nothing but attributes."""
    if isinstance(value, Method | Bound) or type(value.kind) not in _METACLASSES:
        return False
    return bool(value.kind.__flags__ & 1 << 9) or value.kind.__name__ == "SimpleNamespace"  # the flag of a heap type
