"""Which scope each name of a module belongs to, as Python's compiler decides it."""

import ast
from itertools import dropwhile
from typing import Literal

from arrayx._accelerator.failures import Refusal

Names = frozenset[str]
NO_NAMES: Names = frozenset()
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Scope:
    """Its sets are complete only once the whole module has been walked."""

    def __init__(
        self,
        kind: Literal["module", "class", "function", "comprehension"],
        node: ast.AST,
        parent: "Scope | None" = None,
        bound_outside: Names = NO_NAMES,
    ) -> None:
        self.kind, self.node, self.parent = kind, node, parent
        self.bound_outside = bound_outside  # the parent's names that surely have values when this scope is made
        self.stored: set[str] = set()
        self.globals: set[str] = set()
        self.all_globals: set[str] = parent.all_globals if parent else set()  # that any scope of the module declares
        self.is_in_cell: bool = bool(parent and parent.is_in_cell)  # of a notebook, whose other cells may declare more
        self.nonlocals: set[str] = set()
        self.masks: set[str] = set()  # the names that are assigned what looks like one
        self.has_walrus = False
        self.lists_variables = False  # whether it may call `locals`, which shows the order of their first mention
        # A class body looks its names up in a mapping of the metaclass's choice.
        self.has_sites: bool = kind != "class" and (kind != "comprehension" or bool(parent and parent.has_sites))

    def owner(self, name: str) -> "Scope | None":
        """The function or comprehension whose variable it is. None for a global."""
        scope = self
        while scope.parent is not None:
            if scope.kind != "class":
                if name in scope.globals:
                    return None
                if name in scope.stored and name not in scope.nonlocals:
                    return scope
            scope = scope.parent
        return None

    def mangled(self, attribute: str) -> str:
        """Inside a class, a private attribute has the name of the class before its own."""
        if not attribute.startswith("__") or attribute.endswith("__") or self.parent is None:
            return attribute
        if self.kind != "class" or not isinstance(self.node, ast.ClassDef):
            return self.parent.mangled(attribute)
        prefix = self.node.name.lstrip("_")
        return f"_{prefix}{attribute}" if prefix else attribute

    def unmangled(self, name: str) -> str:
        """A variable or a keyword, which must be one that Python leaves as it is."""
        if self.mangled(name) != name:
            raise Refusal(f"it uses the private name `{name}`")
        return name

    def is_settled(self, name: str, node: ast.AST) -> bool:
        """Whether a variable of this function is never bound again, once the statement that holds `node` has begun."""
        body = self.node.body if isinstance(self.node, ast.FunctionDef) else []
        later = [*dropwhile(lambda statement: node not in ast.walk(statement), body)]
        is_shared = any(_binds_from_afar(part, name) for part in ast.walk(self.node))
        return bool(later) and not is_shared and not any(_binds(part, name) for x in later for part in ast.walk(x))

    def surely_has(self, name: str, bound: Names) -> bool:
        """Whether a variable has been given a value, at a point where those in `bound` have."""
        if name in bound and self.kind != "class":
            return True
        if self.parent is None or self.owner(name) is self:
            return False
        return self.parent.surely_has(name, self.bound_outside)


def _binds(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Name):
        return node.id == name and not isinstance(node.ctx, ast.Load)
    return any(str(getattr(node, field, "")).partition(".")[0] == name for field in ("name", "asname", "rest"))


def _binds_from_afar(node: ast.AST, name: str) -> bool:
    """An inner function or a generator expression may run at any later time."""
    if isinstance(node, ast.NamedExpr):
        return node.target.id == name
    return isinstance(node, ast.Nonlocal) and name in node.names


def target_names(target: ast.AST | None) -> list[str]:
    """The names that an assignment to `target` binds."""
    if isinstance(target, ast.Name):
        return [target.id]
    if isinstance(target, ast.Tuple | ast.List):
        return [name for part in target.elts for name in target_names(part)]
    return target_names(target.value) if isinstance(target, ast.Starred) else []


def targets_of(statement: ast.AST) -> list[ast.expr]:
    if isinstance(statement, ast.Assign):
        return statement.targets
    is_assignment = isinstance(statement, ast.AugAssign | ast.AnnAssign) and statement.value is not None
    return [statement.target] if is_assignment else []  # type: ignore[attr-defined]


def parameters(function: Function) -> list[ast.arg]:
    given = function.args
    return [*given.posonlyargs, *given.args, *given.kwonlyargs, *filter(None, [given.vararg, given.kwarg])]
