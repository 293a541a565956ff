"""Which ops can meet which floating-point errors. A set of ops is an integer with a bit for each."""

from arrayx._ir.ops import OPS

ERRORS = {"divide": "divide by zero", "over": "overflow", "invalid": "invalid value"}  # by their names in `errstate`

# The first letters of the errors of each op. Those that are likelier to be at fault come first.
_TABLE = {
    "sqrt acos acosh asin sin cos tan": "i",
    "log log2 log10 log1p atanh remainder fmod": "di",
    "divide reciprocal pow floor_divide": "doi",
    "exp exp2 expm1 sinh cosh hypot logaddexp nextafter square multiply subtract add cast sum matmul": "oi",
}
_LETTERS = {op: letters for ops, letters in _TABLE.items() for op in ops.split()}
_BITS = {op: 1 << number for number, op in enumerate(_LETTERS)} | {"prod": 1 << [*_LETTERS].index("sum")}
_FIXED_POWER = ("pow", "square", "sqrt", "multiply", "divide", "reciprocal")

Suspects = tuple[int, ...]  # a set for each error


def suspects(op: str) -> Suspects:
    """For the flags that a primitive raises. Those of any other, such as a comparison with NaN, mean no error."""
    letters = _LETTERS.get("sum" if op == "prod" else op, "")
    return tuple([_BITS[op] if error[0] in letters else 0 for error in ERRORS])


def primitives(op: str, param: object) -> int:
    """Those that a node's op may be said in."""
    return sum([_BITS.get(name, 0) for name in (_FIXED_POWER if op == "pow" and param is not None else [op])])


def names(ops: int) -> list[str]:
    """As NumPy has them."""
    found = [op for op in _LETTERS if ops & _BITS[op]]
    return ["reduce" if op == "sum" else OPS[op].typing.__name__ if op in OPS else op for op in found]
