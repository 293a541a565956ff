"""Finding the spots in a module's syntax tree that may work on arrays. Each of them gets a site.

Plain statements that follow one another form a passage, which one stretch may do at once. It ends with a write, unless
the next statement changes the same elements again. A part of an expression has a spot of its own if the whole may turn
out to call something unknown.
"""

import ast
import builtins
import marshal
from functools import cache, cached_property
from itertools import count, takewhile
from types import CodeType
from typing import Any, NamedTuple

from arrayx._accelerator.scopes import NO_NAMES, Function, Names, Scope, parameters, target_names, targets_of

LONGEST_PASSAGE = 32
MOST_ITEMS = 16  # of a tuple or a list

_OPERATIONS = {ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call}
_PLAIN = _OPERATIONS | {ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.List, ast.keyword}
_PLAIN |= {ast.BoolOp, ast.IfExp}
_SIMPLE = {ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return, ast.Expr}
_REPEATABLE = {ast.If, ast.Pass, ast.Break, ast.Continue, ast.Assert, ast.Raise, ast.Delete, ast.Try, ast.ExceptHandler}
_COMPREHENSIONS = {ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp}
_PLAIN_IN_COMPREHENSIONS = _PLAIN | {ast.Name, ast.Constant, ast.ListComp, ast.GeneratorExp, ast.comprehension}
_PLAIN_IN_COMPREHENSIONS |= {
    kind
    for base in (ast.expr_context, ast.operator, ast.unaryop, ast.cmpop, ast.boolop)
    for kind in base.__subclasses__()
}
_BULK_DRAWS = {"normal", "standard_normal", "randn", "rand", "uniform", "poisson"}
_SKIPPED = {"ctx", "op", "ops", "annotation", "returns", "type_params"}  # an annotation may be kept as text
_BINDERS = {ast.ExceptHandler: "name", ast.MatchAs: "name", ast.MatchStar: "name", ast.MatchMapping: "rest"}

Place = tuple[Any, Any]  # a list and an index, or a node and a field


class Summary(NamedTuple):
    operations: int
    calls: int
    is_plain: bool  # whether a compiler knows all of its syntax
    reads: tuple[str, ...]


_NOTHING, _OPAQUE = Summary(0, 0, True, ()), Summary(0, 0, False, ())


class Spot:
    def __init__(self, number: int, node: ast.AST, place: Place, scope: Scope, bound: Names) -> None:
        self.number, self.node, self.place, self.scope, self.bound = number, node, place, scope, bound
        self.first = number  # of its passage
        self.group = -1  # the number of the simple loop that it is in
        self.following: Spot | None = None
        self.reads: tuple[str, ...] = ()  # what the rest of its passage reads before it assigns it
        self.arguments: list[str] = []  # the variables among those
        self.is_sure = True  # whether they all have values
        self.draws = False  # whether it looks as if it drew an array

    @property
    def writes_item(self) -> bool:
        return type(self.node) in (ast.Assign, ast.AugAssign) and [*map(type, targets_of(self.node))] == [ast.Subscript]

    @property
    def only_assigns_names(self) -> bool:
        return _only_assigns_names(self.node)

    @cached_property
    def has_loop(self) -> bool:
        return any(type(part) in _COMPREHENSIONS or getattr(part, "id", "") == "map" for part in ast.walk(self.node))


class LoopSpot(Spot):
    """Its `arguments` all have values at the top of an iteration."""

    def __init__(self, number: int, node: ast.For | ast.While, scope: Scope, bound: Names) -> None:
        super().__init__(number, node, (node.body, 0), scope, bound)
        self.first = -1
        self.is_simple = True  # whether its body has no loop, scope or declaration, and so can stand twice
        self.returns = False  # whether its body may
        self.needed: dict[str, None] = {}  # the names that it may read before it assigns them
        self.stored: dict[str, None] = {}
        self.unsure: list[str] = []  # the other variables that it needs
        self.assigned: list[str] = []


class Survey:
    def __init__(self, tree: ast.Module | ast.Interactive, *, is_cell: bool = False) -> None:
        self.constants: list[ast.Constant] = []
        self.spots: dict[int, Spot] = {}
        self._numbers = count()
        self.functions: dict[tuple[str, int], list[Scope]] = {}  # by the name and the first line of their code
        self._deleted: set[str] = set()
        self._drawing_lines: set[int] = set()
        self._loops: list[LoopSpot] = []  # that the walk is in
        self._shows_values = isinstance(tree, ast.Interactive)  # of its expressions, and so between two writes
        module = Scope("module", tree)
        module.is_in_cell = is_cell
        self._block(tree.body, module, NO_NAMES)
        for spot in [*self.spots.values()]:
            scope = spot.scope
            variables = [
                name for name in (spot.needed if isinstance(spot, LoopSpot) else spot.reads) if scope.owner(name)
            ]
            sure = [name for name in variables if name not in self._deleted and scope.surely_has(name, spot.bound)]
            if not isinstance(spot, LoopSpot):
                spot.arguments = variables if isinstance(spot.node, ast.stmt) else sure  # only a statement can `try`
                spot.is_sure = spot.arguments == sure
            elif scope.lists_variables:
                del self.spots[spot.number]
            else:
                spot.arguments, spot.unsure = sure, [name for name in variables if name not in sure]
                spot.assigned = [name for name in spot.stored if scope.owner(name)]

    def _spot(self, node: Any, place: Place, scope: Scope, bound: Names, reads: tuple[str, ...]) -> Spot:
        spot = Spot(next(self._numbers), node, place, scope, bound)
        spot.reads, self.spots[spot.number] = tuple(dict.fromkeys(reads)), spot
        spot.draws = not self._drawing_lines.isdisjoint(range(node.lineno, node.end_lineno + 1))
        return spot

    def _block(self, statements: list[ast.stmt], scope: Scope, bound: Names) -> Names:
        passage: list[tuple[Spot, int]] = []
        for index, statement in enumerate(statements):
            if type(statement) not in _SIMPLE:
                self._close(passage)
                bound = self._compound(statement, scope, bound)
                continue
            for loop in self._loops if type(statement) is ast.Return and type(scope.node) is ast.FunctionDef else ():
                loop.returns |= loop.scope is scope
            before = next(self._numbers)
            operations, _, is_plain, reads = self._simple(statement, scope, bound)
            targets = targets_of(statement)
            if is_plain and scope.has_sites and (operations or passage):
                passage.append((self._spot(statement, (statements, index), scope, bound, reads), operations))
                for number in takewhile(before.__lt__, reversed(self.spots)):
                    if self.spots[number].scope is scope:
                        self.spots[number].first = passage[0][0].number
            is_chained = passage and not self._shows_values and _write_alike(statements[index : index + 2], scope)
            goes_on = (_only_assigns_names(statement) or is_chained) and is_plain and len(passage) < LONGEST_PASSAGE
            if not goes_on or (scope.kind == "module" and type(statement) is ast.AnnAssign):
                self._close(passage)
            if scope.kind == "function":
                bound = bound.union(*map(target_names, targets))
        self._close(passage)
        return bound

    def _close(self, passage: list[tuple[Spot, int]]) -> None:
        while passage and not passage[-1][1]:
            del self.spots[passage.pop()[0].number]
        for (spot, _), (following, _) in reversed(list(zip(passage, passage[1:]))):
            assigned = [name for target in targets_of(spot.node) for name in target_names(target)]
            later = [name for name in following.reads if name not in assigned]
            spot.following, spot.reads = following, tuple(dict.fromkeys([*spot.reads, *later]))
        passage.clear()

    def _simple(self, statement: Any, scope: Scope, bound: Names) -> Summary:
        is_update = type(statement) is ast.AugAssign
        targets = [self._walk(target, scope, bound, with_spots=False) for target in targets_of(statement)]
        if statement.value is None:
            self._parts(statement, scope, bound)
            return _OPAQUE
        value = self._walk(statement.value, scope, bound)
        operations, calls, is_plain, reads = _joined([value, *targets])
        if is_update:
            operations, reads = operations + 1, (*target_names(statement.target), *reads)
            for name in target_names(statement.target):
                self._note_read(name, scope, bound)
        if _looks_like_mask(statement.value, scope):
            scope.masks.update(*map(target_names, targets_of(statement)))
        operations += ast.Subscript in map(type, targets_of(statement))
        if not is_plain or calls > value.calls or is_update:
            self._offer(statement.value, (statement, "value"), value, scope, bound)
        return Summary(operations, calls, is_plain, reads)

    def _compound(self, node: Any, scope: Scope, bound: Names) -> Names:
        kind = type(node)
        if kind not in _REPEATABLE:
            self._complicate()
        if kind in (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef):
            self._parts(node, scope, bound, skipped="body")
            scope.stored.add(node.name)
            bound = bound | {node.name} if scope.kind == "function" else bound
            if kind is ast.ClassDef:
                self._block(node.body, self._inner_scope(node, scope, bound), NO_NAMES)
            else:
                self._function(node, scope, bound)
        elif kind in (ast.Import, ast.ImportFrom):
            names = [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
            scope.stored.update(names)
            bound = bound.union(names) if scope.kind == "function" else bound
        elif kind in (ast.Global, ast.Nonlocal):
            (scope.globals if kind is ast.Global else scope.nonlocals).update(node.names)
            scope.all_globals |= scope.globals
        elif kind.__name__ == "TypeAlias":
            scope.stored.add(node.name.id)
        elif kind in (ast.For, ast.While) and scope.has_sites:
            self._loop(node, scope, bound)
        else:
            self._parts(node, scope, bound, skipped="body orelse finalbody handlers cases")
            named = [getattr(node, "target", None), *[item.optional_vars for item in getattr(node, "items", ())]]
            ends = [self._block(getattr(node, "body", []), scope, bound.union(*map(target_names, named)))]
            for clause in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
                self._compound(clause, scope, bound)
            ends += [self._block(getattr(node, field, []), scope, bound) for field in ("orelse", "finalbody")]
            bound = ends[0] & ends[1] if kind is ast.If else bound
        return bound

    def _loop(self, node: ast.For | ast.While, scope: Scope, bound: Names) -> None:
        if isinstance(node, ast.For):
            self._parts(node, scope, bound, skipped="target body orelse")
        inside = bound.union(target_names(getattr(node, "target", None)))
        self._loops.append(loop := LoopSpot(next(self._numbers), node, scope, inside))
        self.spots[loop.number] = loop
        self._parts(node, scope, bound, skipped="iter body orelse")
        first_inside = next(self._numbers)
        self._block(node.body, scope, inside)
        for number in [loop.number, *takewhile(first_inside.__lt__, reversed(self.spots))] * loop.is_simple:
            self.spots[number].group = loop.number
        self._block(self._loops.pop().node.orelse, scope, bound)  # type: ignore[attr-defined]

    def _complicate(self) -> None:
        for loop in self._loops:
            loop.is_simple = False

    def _note_read(self, name: str, scope: Scope, bound: Names) -> None:
        """What a comprehension or a lambda reads, the loop around it does."""
        while isinstance(scope.node, ast.expr) and scope.parent and name not in scope.stored:
            scope, bound = scope.parent, scope.bound_outside
        scope.lists_variables |= name in ("locals", "vars")
        for loop in self._loops:
            if loop.scope is scope and (name in loop.bound or name not in bound):
                loop.needed[name] = None

    def _note_store(self, name: str, scope: Scope) -> None:
        scope.stored.add(name)
        for loop in self._loops:
            if loop.scope is scope:
                loop.stored[name] = None

    def _inner_scope(self, node: Function | ast.ClassDef, scope: Scope, bound: Names) -> Scope:
        if generic := [parameter.name for parameter in getattr(node, "type_params", ())]:
            scope = Scope("function", node, scope, bound)
            scope.stored.update(generic)
            bound = frozenset(generic)
        return Scope("class" if isinstance(node, ast.ClassDef) else "function", node, scope, bound)

    def _function(self, node: Function, scope: Scope, bound: Names) -> None:
        inner = self._inner_scope(node, scope, bound)
        names = frozenset([parameter.arg for parameter in parameters(node)])
        inner.stored |= names
        if isinstance(node, ast.Lambda):
            key = "<lambda>", node.lineno
            self._offer(node.body, (node, "body"), self._walk(node.body, inner, names), inner, names, least=1)
        else:
            key = node.name, min([node.lineno, *[decorator.lineno for decorator in node.decorator_list]])
            self._block(node.body, inner, names)
        self.functions.setdefault(key, []).append(inner)

    def _comprehension(self, node: Any, scope: Scope, bound: Names) -> None:
        inner = Scope("comprehension", node, scope, bound)
        self._walk(node.generators[0].iter, scope, bound)
        for clause in node.generators:
            self._parts(
                clause, inner, frozenset(inner.stored), skipped="ifs" + " iter" * (clause is node.generators[0])
            )
            self._parts(clause, inner, frozenset(inner.stored), skipped="target iter")
        self._parts(node, inner, frozenset(inner.stored), skipped="generators")

    def _offer(self, node: Any, place: Place, summary: Summary, scope: Scope, bound: Names, least: int = 2) -> None:
        if summary.operations >= least and summary.is_plain and type(node) in _OPERATIONS and scope.has_sites:
            self._spot(node, place, scope, bound, summary.reads)

    def _parts(self, node: Any, scope: Scope, bound: Names, skipped: str = "", with_spots: bool = True) -> Summary:
        kind: Any = type(node)
        parts: list[tuple[ast.AST, Place]] = []
        if kind in _BINDERS and (name := getattr(node, _BINDERS[kind])):
            scope.stored.add(name)
            self._deleted.add(name)
        for field in _fields_of(kind, skipped):
            value = getattr(node, field, None)
            if isinstance(value, ast.AST):
                parts.append((value, (node, field)))
            elif value and type(value) is list:
                parts += [(part, (value, k)) for k, part in enumerate(value) if isinstance(part, ast.AST)]
        summaries = [self._walk(part, scope, bound, with_spots) for part, _ in parts]
        if kind is ast.Subscript and not _may_be_mask(node.slice):
            summaries[1] = Summary(int(_looks_like_mask(node.slice, scope)), *summaries[1][1:])
        elif kind is ast.Attribute and node.attr in _BULK_DRAWS:
            self._drawing_lines.add(node.lineno)
        operations, calls, is_plain, reads = _joined(summaries)
        is_plain &= kind in _PLAIN and len(parts) <= MOST_ITEMS and (kind is not ast.keyword or node.arg is not None)
        calls += kind is ast.Call
        if with_spots and operations:
            for (part, place), summary in zip(parts, summaries):
                if summary.operations and (not is_plain or calls > summary.calls or kind is ast.Attribute):
                    self._offer(part, place, summary, scope, bound)
        return Summary((operations + (kind in _OPERATIONS)) * bool(reads), calls, is_plain, reads)

    def _walk(self, node: Any, scope: Scope, bound: Names, with_spots: bool = True) -> Summary:
        kind = type(node)
        if kind is ast.Name:
            if type(node.ctx) is ast.Load:
                self._note_read(node.id, scope, bound)
                return Summary(0, 0, True, (node.id,))
            self._note_store(node.id, scope)
            if type(node.ctx) is ast.Del:
                self._deleted.add(node.id)
            return _NOTHING
        if kind is ast.Constant:
            self.constants.append(node)
            return _NOTHING
        if kind is ast.Lambda or kind in _COMPREHENSIONS:
            self._complicate()
        if kind is ast.Lambda:
            self._parts(node.args, scope, bound)
            self._function(node, scope, bound)
        elif kind in _COMPREHENSIONS:
            self._comprehension(node, scope, bound)
            return _summary_of_comprehension(node)
        elif kind is ast.NamedExpr:
            self._parts(node, scope, bound, skipped="target")
            while scope.kind == "comprehension" and scope.parent:
                scope = scope.parent
            scope.has_walrus = True
            self._note_store(node.target.id, scope)
        else:
            return self._parts(node, scope, bound, with_spots=with_spots)
        return _OPAQUE


def _summary_of_comprehension(node: Any) -> Summary:
    """It counts as a call."""
    if any(type(part) not in _PLAIN_IN_COMPREHENSIONS for part in ast.walk(node)):
        return _OPAQUE
    return Summary(1, 1, True, _read_from_outside(node))


def _read_from_outside(node: ast.AST) -> tuple[str, ...]:
    if isinstance(node, ast.Name):
        return (node.id,)
    names = sum(map(_read_from_outside, ast.iter_child_nodes(node)), ())
    if not isinstance(node, ast.ListComp | ast.GeneratorExp):
        return names
    own = {name for clause in node.generators for name in target_names(clause.target)}
    return *_read_from_outside(node.generators[0].iter), *[name for name in names if name not in own]


@cache
def _fields_of(kind: type[ast.AST], skipped: str) -> list[str]:
    return [field for field in kind._fields if field not in _SKIPPED and field not in skipped.split()]


def _joined(summaries: list[Summary]) -> tuple[int, int, bool, tuple[str, ...]]:
    operations, calls, is_plain, reads = _NOTHING
    for more_operations, more_calls, is_also_plain, more_reads in summaries:
        operations, calls, is_plain = operations + more_operations, calls + more_calls, is_plain and is_also_plain
        reads = reads + more_reads if is_plain and len(summaries) <= MOST_ITEMS else ()
    return operations, calls, is_plain, reads


def literal_key(constant: Any) -> bytes:
    """Equal for like constants, in any process and folder. Later formats tell what is interned or shared."""
    return marshal.dumps(_without_slices(constant), 2)


def _without_slices(constant: Any) -> Any:
    """They are constants from Python 3.14 on."""
    if type(constant) is CodeType:
        return constant.replace(co_consts=_without_slices(constant.co_consts), co_filename="")
    if type(constant) is slice:
        return [constant.start, constant.stop, constant.step]
    return tuple(map(_without_slices, constant)) if type(constant) is tuple else constant


def only_binds(target: ast.expr) -> bool:
    return all(map(only_binds, target.elts)) if isinstance(target, ast.Tuple | ast.List) else type(target) is ast.Name


def _only_assigns_names(node: ast.AST) -> bool:
    return bool(targets := targets_of(node)) and all(map(only_binds, targets))


def _write_alike(statements: list[ast.stmt], scope: Scope) -> bool:
    """Whether there are two, which seem to write to the same array or view."""
    return len(statements) == 2 and bool(_written(statements[0], scope) & _written(statements[1], scope))


def _written(statement: ast.stmt, scope: Scope) -> set[object]:
    match statement:
        case ast.AugAssign(target=target) | ast.Assign(targets=[ast.Subscript() as target]):
            while isinstance(target, ast.Subscript) and _spans_all(target.slice, scope):
                target = target.value  # type: ignore[assignment]
            return {_spelling(target)}
        case ast.Expr(value=ast.Call(args=[_, _, *_] as args, keywords=keywords)):  # as `copyto`, or a ufunc's `out`
            return {*map(_spelling, [keyword.value for keyword in keywords] or [args[0], args[-1]])}
    return set()


def _spans_all(key: ast.expr, scope: Scope) -> bool:
    match key:
        case ast.Slice(lower=None, upper=None, step=None) | ast.Constant(value=builtins.Ellipsis):
            return True
        case ast.Tuple(elts=parts):
            return all(_spans_all(part, scope) for part in parts)
    return _looks_like_mask(key, scope)


def _spelling(node: Any) -> Any:
    """Equal for the same syntax, whether that is read or written."""
    if isinstance(node, ast.AST):
        return type(node), *[_spelling(getattr(node, field)) for field in node._fields if field != "ctx"]
    return tuple(map(_spelling, node)) if type(node) is list else node


def _may_be_mask(key: ast.expr) -> bool:
    """Other arithmetic in a key is nearly always on integers."""
    if isinstance(key, ast.BinOp):
        return isinstance(key.op, ast.BitAnd | ast.BitOr | ast.BitXor)
    return type(key) in _OPERATIONS


def _looks_like_mask(node: ast.expr, scope: Scope) -> bool:
    """Indexing by a plain name is too common to give each case a site."""
    match node:
        case ast.Name(id=name):
            return name in scope.masks
        case ast.UnaryOp(op=ast.Invert(), operand=part) | ast.BinOp(op=ast.BitAnd() | ast.BitOr(), left=part):
            return _looks_like_mask(part, scope)
        case ast.Call(func=ast.Attribute(attr=name)):
            return name.startswith(("logical_", "less", "greater", "isfinite", "isnan"))
    return isinstance(node, ast.Compare)
