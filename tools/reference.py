"""Write the manual's tables of names from the source: `python -m tools.reference`.

Annotations are left out. Their text differs between versions of Python and NumPy, and editors show them anyway.
"""

import ast
import dataclasses
import inspect
import typing
from collections.abc import Iterator
from pathlib import Path
from types import GetSetDescriptorType, ModuleType, UnionType, WrapperDescriptorType
from typing import Any, NamedTuple

import numpy as np

import arrayx as xp
from tools import numpy_names

ROOT = Path(__file__).parent.parent
MODULES = (xp, xp.linalg, xp.fft, xp.special, xp.random, xp.sharding, xp.xla, xp.extend, xp.lib.stride_tricks)

_HEADER = """\
# API reference

The [Array API standard](https://data-apis.org/array-api/2025.12/) specifies most of `arrayx`, `arrayx.linalg` and
`arrayx.fft` in full. A name that is not on this page is private. After an arrow stand the fields of a result.
`python -m tools.reference` writes this page from the source.
"""
_NEVER_CALLED = (xp.Array, xp.random.Key)  # functions make these
_PLUMBING = {
    f"__{name}__"
    for name in ("annotate_func", "dict", "getstate", "init", "new", "post_init", "reduce", "setstate", "weakref")
}


class Entry(NamedTuple):
    usage: str  # the name, and any parameters
    doc: str = ""
    fields: tuple[str, ...] = ()  # of what a call returns


class _Text(str):
    def __repr__(self) -> str:
        return str(self)


def _parameters(function: Any, skipped: int = 0) -> str:
    found = list(inspect.signature(function).parameters.values())[skipped:]
    plain = [
        p.replace(annotation=p.empty, default=_Text(p.default) if isinstance(p.default, np.dtype) else p.default)
        for p in found
    ]
    return str(inspect.Signature(plain)).replace("'", '"')


def _fields(kind: Any) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return tuple(getattr(kind, "_fields", ()))


def _function(name: str, function: Any, skipped: int = 0) -> Entry:
    result = inspect.signature(function).return_annotation
    if inspect.isgeneratorfunction(inspect.unwrap(function)):  # a context manager, and what it yields
        result = typing.get_args(result)[0]
    return Entry(name + _parameters(function, skipped), function.__doc__ or "", _fields(result))


def _is_ours(function: Any) -> bool:
    """Whether a method stands in arrayx's source, unlike those that `dataclass` or Python adds."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is not None and (ROOT / code.co_filename).is_relative_to(xp.__path__[0]) and "<" not in code.co_filename


def _operators() -> dict[str, Entry]:
    """Python keeps no parameter names for a compiled class's operators, so they are read from its stub."""
    stub = ast.parse(Path(xp.__path__[0], "_core", "array.pyi").read_text())
    [array] = [node for node in stub.body if getattr(node, "name", "") == "Array"]
    entries = {}
    for method in array.body:
        if isinstance(method, ast.FunctionDef):
            usage = ", ".join(part.partition(":")[0] for part in ast.unparse(method.args).split(", ")[1:])
            entries[method.name] = Entry(f"{method.name}({usage.removeprefix('/')})")
    return entries


def _members(kind: type) -> list[Entry]:
    entries = [Entry(name) for name in _fields(kind)]
    operators = _operators() if kind is xp.Array else {}
    for name, member in sorted(vars(kind).items()):
        if name in _PLUMBING or (name.startswith("_") and not name.endswith("__")):
            continue
        if isinstance(member, property | GetSetDescriptorType):
            entries.append(Entry(name, member.__doc__ or ""))
        elif isinstance(member, WrapperDescriptorType) and name in operators:
            entries.append(operators[name])
        elif _is_ours(member):
            entries.append(_function(name, member, skipped=1))
    return entries


def _entry(name: str, value: Any) -> Entry:
    if isinstance(value, UnionType):
        return Entry(name, "Any of " + ", ".join(f"`{kind.__name__}`" for kind in typing.get_args(value)) + ".")
    if not isinstance(value, type):
        return _function(name, value) if callable(value) else Entry(name)
    if not value.__module__.startswith("arrayx"):
        return Entry(name, f"The same class as `{value.__module__}.{value.__name__}`.")
    return Entry(name + ("" if value in _NEVER_CALLED else _parameters(value)), value.__doc__ or "")


def sections() -> Iterator[tuple[str, list[Entry]]]:
    """Each public module and class, with its entries."""
    for module in MODULES:
        values = {name: getattr(module, name) for name in sorted(module.__all__)}
        yield module.__name__, [_entry(n, value) for n, value in values.items() if not isinstance(value, ModuleType)]
        for name, value in values.items():
            if isinstance(value, type) and value.__module__.startswith("arrayx"):
                yield f"{module.__name__}.{name}", _members(value)
        if module is xp:
            yield "arrayx.__array_namespace_info__()", _members(type(xp.__array_namespace_info__()))


def _row(entry: Entry) -> str:
    usage = f"`{entry.usage}`" + (f" → `{', '.join(entry.fields)}`" if entry.fields else "")
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in (usage, entry.doc)) + " |"


def render() -> str:
    """The text of the page."""
    parts = [_HEADER]
    modules = {module.__name__ for module in MODULES}
    for title, entries in sections():
        rows = [_row(entry) for entry in entries if entry.doc or (title in modules and "(" in entry.usage)]
        names = [entry.usage.partition("(")[0] for entry in entries if _row(entry) not in rows]
        if title in modules:
            label = "Constants and dtypes"
        elif title == "arrayx.Array":
            label = "Operators and protocols"
        else:  # the docstring of a small class says enough about its special methods
            label, names = "Attributes", [name for name in names if not name.startswith("__")]
        if rows or names:
            parts.append(f"{'##' if title in modules else '###'} `{title}`\n")
        if rows:
            parts.append("\n".join(["| name | meaning |", "| --- | --- |", *rows, ""]))
        if names:
            parts.append(f"{label}: {', '.join(f'`{name}`' for name in names)}.\n")
    return "\n".join(parts)


PAGES = {ROOT / "docs" / "reference" / "api.md": render, ROOT / "docs" / "reference" / "names.md": numpy_names.render}

if __name__ == "__main__":
    for page, text_of in PAGES.items():
        page.write_text(text_of(), encoding="utf-8")
