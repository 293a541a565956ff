"""Tracing what NumPy does: operators, calls, indexing and writes. Work that cannot be a node stays NumPy's own call."""

import ast
import operator
from collections.abc import Callable
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.functions import LIBRARY, QUICK, is_pure, takes
from arrayx._accelerator.stretches import masks, temporaries, terms, transforms
from arrayx._accelerator.stretches.terms import FUSED, UFUNC_CALL
from arrayx._accelerator.stretches.trace import Trace, evaluate, original
from arrayx._accelerator.stretches.values import (
    INTEGERS,
    NUMBERS,
    DType,
    Node,
    Pack,
    Term,
    Value,
    order_of,
    strides_for,
)
from arrayx._ir.ops import NUMPY_LOOP

Keywords = dict[str, Value]

COMPOSED: dict[str, Callable[..., Value | None]] = {}  # which `composed.py` fills

# Each operator's symbol, its method's name, and its ufunc.
OPERATORS: dict[type, tuple[str, str, np.ufunc]] = {
    ast.Add: ("+", "add", np.add),
    ast.Sub: ("-", "sub", np.subtract),
    ast.Mult: ("*", "mul", np.multiply),
    ast.Div: ("/", "truediv", np.divide),
    ast.FloorDiv: ("//", "floordiv", np.floor_divide),
    ast.Mod: ("%", "mod", np.remainder),
    ast.Pow: ("**", "pow", np.power),
    ast.MatMult: ("@", "matmul", np.matmul),
    ast.LShift: ("<<", "lshift", np.left_shift),
    ast.RShift: (">>", "rshift", np.right_shift),
    ast.BitAnd: ("&", "and", np.bitwise_and),
    ast.BitOr: ("|", "or", np.bitwise_or),
    ast.BitXor: ("^", "xor", np.bitwise_xor),
    ast.Eq: ("==", "eq", np.equal),
    ast.NotEq: ("!=", "ne", np.not_equal),
    ast.Lt: ("<", "lt", np.less),
    ast.LtE: ("<=", "le", np.less_equal),
    ast.Gt: (">", "gt", np.greater),
    ast.GtE: (">=", "ge", np.greater_equal),
    ast.USub: ("-", "neg", np.negative),
    ast.UAdd: ("+", "pos", np.positive),
    ast.Invert: ("~", "invert", np.invert),
}
# In nanoseconds.
_SELECTED_ELEMENT, _GATHERED_ELEMENT = 0.5, 4
_ELEMENT_OBJECT = 45
_SHORT_ROW = 16
_WRITABLE, _WRITING = 0x400, 0x400 | 1 << 31  # with the flag that asks for a warning, even to look at the other
_SHORTCUTS = (-1, 0, 0.5, 1, 2)  # the exponents for which `**` may call another ufunc than `power`


class _Spy(np.ndarray[Any, Any]):
    """Tells which ufunc an operator calls."""

    def __array_ufunc__(self, ufunc: np.ufunc, *args: Any, **kwargs: Any) -> Any:
        return ufunc


def node_of(trace: Trace, term: Term | None, template: str, inputs: tuple[Value, ...], saved: int) -> Node | None:
    """NumPy itself, on miniatures, raises what it would and gives the dtype and the memory order."""
    if term is None:
        return None
    inputs = tuple(map(trace.built, inputs))
    result = evaluate(template, [value.miniature for value in inputs])
    if result.dtype.char != term.dtype.char or result.shape != tuple([min(n, 2) for n in term.shape]):
        return None
    if term.shape:
        order = order_of(result)
        if result.strides != tuple([step * result.itemsize for step in strides_for(result.shape, order)]):
            return None
        if 1 in term.shape and not result.flags.c_contiguous:  # where such an axis goes depends on NumPy's path
            return None
    node = trace.node(term, result, template, inputs, saved)
    if terms.may_be_either_zero(term):
        _guard_zeros(trace, node, *term.args)
    return node


def _guard_zeros(trace: Trace, extreme: Node, among: Value | Term) -> None:
    """A zero is NumPy's too if none is negative. Terms are stored for that test only where its reduction is slow."""
    is_short = prod(among.shape) <= _SHORT_ROW * prod(extreme.shape)
    has_no_zero = "{0}.all()" if extreme.shape else "{0}"
    if isinstance(among, Value) and (is_short or not isinstance(among, Node)):
        trace.require(has_no_zero + " or not {1}({2})", extreme, trace.constant(_has_negative_zero), among)
    else:
        trace.require(has_no_zero, extreme)


def _has_negative_zero(x: Any) -> bool:
    """Its bits are those of the least integer."""
    bits = x.view(f"i{x.itemsize}")
    return bool(bits.min() == np.iinfo(bits.dtype).min)


def _map(trace: Trace, term: Term | None, template: str, inputs: tuple[Value, ...], saved: int) -> Node | None:
    """A node whose template works element by element."""
    if node := node_of(trace, term, template, inputs, saved):
        node.origin = trace.origin
    return node


def _operator_term(trace: Trace, op: type, operands: list[Value]) -> Term | None:
    function = OPERATORS[op][2]
    if op is ast.Pow and operands[0].is_array and operands[1].kind in NUMBERS and terms.is_operand(operands[0]):
        if (exponent := trace.real(operands[1])) in _SHORTCUTS:
            trace.fixed(operands[1])
        else:
            trace.require("{0} not in {1}", operands[1], trace.constant(_SHORTCUTS))
        function = np.ones(2, operands[0].dtype).view(_Spy) ** exponent
    return terms.ufunc(trace, function, *operands[: function.nin])


def operate(trace: Trace, op: type, operands: list[Value], syntax: list[ast.expr]) -> Value:
    """`syntax` has the expressions of the operands."""
    symbol = OPERATORS[op][0]
    template = f"{symbol}{{0}}" if len(operands) == 1 else f"{{0}} {symbol} {{1}}"
    if op is ast.MatMult:
        return _product(trace, template, *operands)
    for value in operands:
        trace.check_plain(value)
    operands = temporaries.in_numpys_order(trace, op, operands, syntax)
    term = _operator_term(trace, op, operands)
    return _map(trace, term, template, tuple(operands), UFUNC_CALL) or trace.library(template, *operands)


def _product(trace: Trace, template: str, *inputs: Value) -> Value:
    """A column times a row fuses. The shape of any other product of vectors and matrices is known at once."""
    a, b = inputs[-2:]
    if a.is_array and b.is_array and a.shape[1:] == b.shape[:-1] == (1,) and a.dtype == b.dtype and a.dtype.kind == "f":
        term = terms.ufunc(trace, np.multiply, a, b)
        if term and 1 not in term.shape and _adds_to_zero(template, a.dtype, *[x.example for x in inputs[:-2]]):
            term = terms.mapped("add", a.dtype, term, terms.cast(trace.constant(0), a.dtype))
            if node := node_of(trace, term, template, inputs, UFUNC_CALL + prod(term.shape) // 2):
                return node
    example = None
    if all(x.is_array and 0 < len(x.shape) <= 2 and terms.is_operand(x) for x in (a, b)) and a.shape[-1] == b.shape[0]:
        shape, dtype = a.shape[:-1] + b.shape[1:], np.result_type(a.dtype, b.dtype)
        example = np.empty(shape, dtype) if shape else dtype.type(1)
    return trace.library(template, *inputs, example=example)


@cache
def _adds_to_zero(template: str, dtype: DType, *function: Any) -> bool:
    """Whether the product of a column and a row is `a * b + 0`. BLAS may instead keep the sign of an underflow."""
    column = np.arange(150, dtype=dtype)[:, None] / -7
    column[1:3, 0] = np.finfo(dtype).tiny, -np.finfo(dtype).tiny
    pairs = [(a, b) for a in (column[:5], column[:37], column) for b in (a.T, a.T.copy())]
    return all(evaluate(template, [*function, a, b]).tobytes() == (a * b + 0).tobytes() for a, b in pairs)


def call_template(callee: str, first: int, args: list[Value], keywords: Keywords) -> str:
    """The arguments are the fields from `first` on."""
    fields = [f"{{{k}}}" for k in range(first, first + len(args) + len(keywords))]
    named = [f"{name}={field}" for name, field in zip(keywords, fields[len(args) :])]
    return f"{callee}({', '.join(fields[: len(args)] + named)})"


def call(trace: Trace, name: str, function: Value | None, args: list[Value], keywords: Keywords) -> Value:
    """Of one of NumPy's functions, or without `function` of the first argument's method."""
    if name == "copyto" and len(args) == 2 and not keywords and function is not None:
        for value in args:
            trace.check_plain(value)
        evaluate("{0}({1}.copy(), {2})", [function.example, args[0].miniature, args[1].miniature])
        if not args[0].is_array or not store(trace, args[0], args[1]):
            raise Refusal("it copies to an array in a way that does not fuse")
        return trace.constant(None)
    if name == "clip" and len(args) == 3 and [*keywords] == ["out"] and function is not None:
        inputs = function, *args, keywords["out"]
        for value in inputs[1:]:
            trace.check_plain(value)
        return _update(trace, inputs[4], terms.clip(trace, *args), "{0}({1}, {2}, {3}, out={4}.copy('K'))", inputs)
    given = 1 + len(args), tuple(keywords)  # with the trace
    if name in COMPOSED and takes(COMPOSED[name], *given):
        for value in (*args, *keywords.values()):
            trace.check_plain(value)
        if x := COMPOSED[name](trace, *args, **keywords):
            return x
    if len(args) > LIBRARY.get(name, QUICK.get(name, -1)) or not keywords.keys().isdisjoint(["out", "like"]):
        raise Refusal(f"it calls `{name}`" + ", which arrayx does not know" * (name not in LIBRARY | QUICK))
    if function is None:
        template, inputs = call_template(f"{{0}}.{name}", 1, args[1:], keywords), (*args, *keywords.values())
    else:
        template, inputs = call_template("{0}", 1, args, keywords), (function, *args, *keywords.values())
    for value in (*args, *keywords.values()):
        trace.check_plain(value)
    if name in FUSED and takes(FUSED[name][0], *given):
        build, saved = FUSED[name]
        make = _map if name in terms.ELEMENTWISE else node_of
        if node := make(trace, build(trace, *args, **keywords), template, inputs, saved):
            return node
    if name in ("mean", "std", "var") and args and args[0].is_array:  # they warn of too few elements from inside NumPy
        if min(args[0].shape, default=0) < 2 or "ddof" in keywords:
            raise Refusal(f"its `{name}` might warn")
        trace.require("min({0}.shape) > 1", args[0])
    if (
        name == "extract"
        and len(args) == 2
        and not keywords
        and args[1].is_array
        and (x := _select(trace, *args[::-1]))
    ):
        return x
    if name.startswith("fft.") and (x := transforms.transform(trace, name, args, keywords)):
        return x
    if name == "dot" and len(args) == 2 and not keywords:
        return _product(trace, template, *inputs)
    return trace.library(template, *inputs, is_quick=name in QUICK)


def call_ufunc(trace: Trace, function: Value, args: list[Value], keywords: Keywords) -> Value:
    ufunc = function.example
    if not is_pure(ufunc):
        raise Refusal(f"it calls `{ufunc.__name__}`, which arrayx does not know")
    mask = keywords.get("where")
    operands, outs = args[: ufunc.nin], [*args[ufunc.nin :], *filter(None, [keywords.get("out")])]
    is_known = len(operands) == ufunc.nin and len(outs) <= (ufunc.nout == 1) and not (mask and not outs)
    if not is_known or keywords.keys() - {"out", "where"} or (mask and not masks.is_mask(mask)):
        raise Refusal(f"it gives `{ufunc.__name__}` arguments that arrayx does not know")
    template, inputs = call_template("{0}", 1, operands, {}), (function, *operands)
    if not outs and all(x.kind in NUMBERS for x in operands):
        return trace.scalar(template, *inputs, keeps_type=False)
    for value in (*operands, *outs):
        trace.check_plain(value)
    term = terms.ufunc(trace, ufunc, *operands)
    if mask and term:
        fits = _can_store(outs[0], mask) and _can_store(outs[0], term) and outs[0].dtype == term.dtype
        if term.op.startswith(NUMPY_LOOP) or not fits:
            raise Refusal(f"its `{ufunc.__name__}` does not fuse under a mask")
        term = terms.mapped(term.op, term.dtype, *[masks.or_one(trace, mask, arg) for arg in term.args])
        term = masks.or_old(trace, mask, term, outs[0])
    if outs:
        out = "out=" * ("out" in keywords) + f"{{{len(inputs)}}}.copy('K')"  # NumPy may warn of one that is positional
        return _update(trace, outs[0], term, f"{template[:-1]}, {out})", (*inputs, outs[0]), mask)
    if ufunc is np.matmul:
        return _product(trace, template, *inputs)
    return _map(trace, term, template, inputs, UFUNC_CALL) or trace.library(template, *inputs)


def call_outer(trace: Trace, function: Value, a: Value, b: Value) -> Value:
    term = terms.outer(trace, function.example, a, b)
    return node_of(trace, term, "{0}.outer({1}, {2})", (function, a, b), 1500) or _refuse("its `outer` does not fuse")


def absolute(trace: Trace, x: Value) -> Value:
    trace.check_plain(x)
    term = terms.ufunc(trace, np.absolute, x)
    return _map(trace, term, "abs({0})", (x,), UFUNC_CALL) or trace.library("abs({0})", x)


def _refuse(reason: str) -> Value:
    raise Refusal(reason)


def operate_in_place(trace: Trace, op: type, target: Value, value: Value) -> Value:
    trace.check_plain(target)
    trace.check_plain(value)
    function = trace.constant(getattr(operator, f"i{OPERATORS[op][1]}"))
    term = _operator_term(trace, op, [target, value])
    return _update(trace, target, term, "{0}({1}.copy('K'), {2})", (function, target, value))


def _update(
    trace: Trace, target: Value, term: Term | None, template: str, inputs: tuple[Value, ...], mask: Value | None = None
) -> Value:
    """Put a ufunc's result in an array. The template does so on a copy, but knows nothing of a mask."""
    is_loop = term is not None and term.op.startswith(NUMPY_LOOP)
    if term is None or not _can_store(target, term) or (is_loop and not terms.goes_forwards(target)):
        raise Refusal("it changes an array in place, in a way that does not fuse")
    whole = Term("cast", target.dtype, target.shape, (term,))
    is_unseen = isinstance(target, Node) and not target.is_exposed and mask is None
    is_operand = original(target) in term.leaves  # or no kernel would check the new node's lengths against the target's
    if is_unseen and is_operand and (node := _map(trace, whole, template, inputs, UFUNC_CALL)):
        node.is_named = True
        trace.successors[target], node.owns_memory = node, getattr(target, "owns_memory", True)
        return node
    update = Node("updated", whole, evaluate(template, [value.miniature for value in inputs]), template, inputs, 0)
    update.origin = None if mask else trace.origin
    trace.store(target, whole, update)
    return target


def _can_store(target: Value, value: Value | Term) -> bool:
    if not target.is_array or not terms.is_operand(target) or prod(target.shape) < 2:
        return False
    fits = all(n in (1, m) for n, m in zip(reversed(value.shape), reversed(target.shape)))
    is_writable = isinstance(target, Node) or target.example.flags.num & _WRITING == _WRITABLE
    return fits and is_writable and len(value.shape) <= len(target.shape) and terms.can_cast(value.dtype, target.dtype)


def store(trace: Trace, target: Value, value: Value) -> bool:
    """Whether `target[...] = value` has become the stretch's write."""
    if not _can_store(target, target) or not terms.can_assign(value, target.dtype):
        return False
    if value.is_array and not _can_store(target, value):
        return False
    stored = original(value) if value.is_array else terms.cast(value, target.dtype)
    trace.store(target, Term("cast", target.dtype, target.shape, (stored,)))
    return True


def is_basic(trace: Trace, key: Value) -> bool:
    """Whether indexing by it gives a view or an element."""
    parts = trace.items(key) if key.kind is tuple else [key]
    return all(part.kind in INTEGERS or part.kind in (slice, type(None), type(...)) for part in parts)


def index(trace: Trace, array: Value, key: Value) -> Value:
    trace.check_plain(key)
    if key.kind is str and array.dtype.names:
        return trace.guarded(trace.view("{0}[{1}]", array, key))
    trace.check_plain(array)
    if not is_basic(trace, key):
        chosen = _select(trace, array, key) or _select_rows(trace, array, key) or _gather(trace, array, key)
        return chosen or trace.library("{0}[{1}]", array, key)
    parts = trace.items(key) if key.kind is tuple else [key]
    for part in parts:
        trace.real(part)
    view = trace.view("{0}[{1}]", array, key)
    if view.is_array and len(array.shape) <= terms.MOST_AXES >= len(view.shape):
        view.key = _spelt_out(trace, parts, len(array.shape))
        if set(view.key) == {(None, None, None)} and not isinstance(array, Node):  # so `a[:] = a * 2` works in place
            view.twin, view.is_optional = original(array), True
    return view


def _spelt_out(trace: Trace, parts: list[Value], ndim: int) -> list[tuple[Value | None, ...]]:
    key: list[tuple[Value | None, ...]] = []
    whole = [(None, None, None)] * (ndim - sum(part.kind is slice or part.kind in INTEGERS for part in parts))
    for part in parts:
        if part.kind is type(...):
            key, whole = [*key, *whole], []
        elif part.kind is slice:
            key.append(tuple([None if bound.kind is type(None) else bound for bound in trace.bounds(part)]))
        else:
            key.append(() if part.kind is type(None) else (part,))
    return [*key, *whole]


def _select(trace: Trace, array: Value, mask: Value) -> Value | None:
    if not masks.is_mask(mask) or mask.shape != array.shape or not terms.is_operand(array):
        return None
    chosen = trace.library("compress({0}, {1})", array, mask)
    chosen.saved = int(prod(array.shape) * _SELECTED_ELEMENT)
    return chosen


def _select_rows(trace: Trace, array: Value, mask: Value) -> Value | None:
    if not masks.is_mask(mask) or mask.shape != array.shape[:1] or len(array.shape) < 2 or not terms.is_operand(array):
        return None
    trace.require("len({0}) == len({1})", array, mask)
    return _gather(trace, array, trace.library("{0}.nonzero()[0]", mask))


def _gather(trace: Trace, array: Value, key: Value) -> Value | None:
    parts = [*trace.items(key)] if key.kind is tuple else [key]
    if len(parts) > len(array.shape) or not terms.is_operand(array):
        return None
    while parts[1:] and parts[-1].is_constant and parts[-1].kind is slice and parts[-1].example == slice(None):
        parts.pop()
    if not all(part.is_array and part.shape and part.dtype == np.int64 for part in parts):
        return None
    example, shapes = None, {part.shape for part in parts}
    if len(shapes) == 1 and all(x.miniature.flags.c_contiguous and min(x.shape) > 1 for x in (array, *parts)):
        example = np.empty((*shapes.pop(), *array.shape[len(parts) :]), array.dtype)
    chosen = trace.library("gather({0}, {1})", array, Pack(tuple, parts), example=example)
    cost = _GATHERED_ELEMENT if len(array.shape) > 1 else _SELECTED_ELEMENT  # NumPy is quick with a vector
    chosen.saved = int(cost * prod(chosen.shape[: len(chosen.shape) - len(array.shape) + len(parts)]))
    return chosen


def assign(trace: Trace, array: Value, key: Value, value: Value) -> bool:
    """Whether `array[key] = value` has become the stretch's write."""
    if not (value.is_array or value.kind in NUMBERS) or array.dtype.kind not in "biufc":
        return False
    if is_basic(trace, key):
        return store(trace, index(trace, array, key), value)
    trace.check_plain(key)
    if not terms.can_assign(value, array.dtype):
        return False
    if value.is_array and value.dtype != array.dtype:  # a cast may warn, and so must come before the write
        value = call(trace, "astype", None, [value, trace.constant(array.dtype)], {})
    parts = trace.items(key) if key.kind is tuple else [key]
    is_native = len(parts) == len(array.shape) > 1 and all(x.is_array and x.dtype == np.int64 for x in parts)
    trace.store_at(array, key, value).saved = _GATHERED_ELEMENT * max([prod(x.shape) for x in parts]) * is_native
    return True


def assign_selected(trace: Trace, target: Value, selection: masks.Selection, value: Value) -> None:
    if not _can_store(target, target) or target.shape != selection.mask.shape:
        raise Refusal("its mask has another shape")
    selection.check(value, target.dtype)
    trace.store(target, masks.or_old(trace, selection.mask, value, target))


def fold(trace: Trace, function: Value, x: Value) -> Value:
    """Python's own `max`, `min` or `sum` of a vector, which would make an object of each element."""
    name = function.example.__name__
    if len(x.shape) != 1 or x.dtype.kind != "f" or not terms.is_operand(x):
        raise Refusal(f"it calls Python's `{name}` on an array that is no vector of floats")
    template = "0 + {0}.cumsum()[-1]" if name == "sum" else f"{{0}}[{{0}}.arg{name}()]"
    result = trace.library(template, x, example=x.dtype.type(1))
    if name != "sum":  # a NaN only wins in the first place
        trace.require("{0} == {0}", result)
    result.saved = _ELEMENT_OBJECT * x.shape[0] - 1500
    return result


def attribute(trace: Trace, array: Value, name: str) -> Value | Callable[[list[Value], Keywords], Value]:
    """A method is a function of its arguments."""
    if name == "ndim":
        return trace.constant(len(array.shape))
    if name == "dtype":
        return trace.constant(array.dtype) if isinstance(array, Node) else trace.load("{0}.dtype", array)
    if name == "shape":
        return Pack(tuple, [terms.length(trace, array, axis) for axis in range(len(array.shape))])
    if name == "size":
        return terms.count_along(trace, array, range(len(array.shape)))
    trace.check_plain(array)
    if name in ("T", "real") or (name == "imag" and array.dtype.kind == "c"):
        return trace.view(f"{{0}}.{name}", array)
    if not callable(getattr(np.ndarray, name, None)) or name not in LIBRARY | QUICK:
        raise Refusal(f"it uses an array's `{name}`, which arrayx does not know")
    return partial(_call_method, trace, array, name)


def _call_method(trace: Trace, array: Value, name: str, args: list[Value], keywords: Keywords) -> Value:
    return call(trace, name, None, [trace.latest(array), *args], keywords)
