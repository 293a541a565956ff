"""Which of a function's variables may still be read after a statement. The others need no value."""

import ast
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from arrayx._accelerator.scopes import NO_NAMES, Names, Scope, target_names, targets_of

# With one of these the function may read any variable.
_INTROSPECTION = {"locals", "vars", "eval", "exec", "dir", "breakpoint", "f_locals", "_getframe", "currentframe"}
_INTROSPECTION |= {"set_trace", "embed", "get_ipython"}
_CLOSURES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.GeneratorExp)


def _reads(nodes: Iterable[ast.AST]) -> Names:
    return NO_NAMES.union(*map(_reads_of, nodes))


@lru_cache(maxsize=1024)  # a statement is visited twice for each loop around it
def _reads_of(outer: ast.AST) -> Names:
    found = set()
    for node in ast.walk(outer):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            found.add(node.id)
        elif isinstance(node, ast.AugAssign):
            found.update(target_names(node.target))
    return frozenset(found)


class Liveness:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._after: dict[ast.AST, Names] = {}
        body: list[ast.stmt] = scope.node.body  # type: ignore[attr-defined]
        nodes = [node for statement in body for node in ast.walk(statement)]
        mentioned = {getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes}
        self._always = set(scope.stored) if mentioned & _INTROSPECTION else set()
        self._always |= _reads([node for node in nodes if isinstance(node, _CLOSURES)])
        # Libraries such as numexpr, pandas and patsy look names from a string up in their caller's frame.
        docstring = body[0].value if isinstance(body[0], ast.Expr) else None
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node is not docstring:
                self._always.update(re.findall(r"\w+", node.value))
        self._before(body, NO_NAMES, NO_NAMES, NO_NAMES)

    def is_dead_after(self, statement: ast.AST, name: str) -> bool:
        is_own = self._scope.owner(name) is self._scope
        return is_own and name not in self._always and name not in self._after[statement]

    def _before(self, block: list[ast.stmt], live: Names, jumping: Names, raising: Names) -> Names:
        """What is live before a block, given what is after it, after a `break` or `continue`, and after an error."""
        statement: Any
        for statement in reversed(block):
            self._after[statement] = live = live | raising
            if isinstance(statement, ast.For | ast.AsyncFor | ast.While):
                header = [statement.test] if isinstance(statement, ast.While) else [statement.iter, statement.target]
                live |= _reads(header) | self._before(statement.orelse, live, jumping, raising)
                live |= self._before(statement.body, NO_NAMES, NO_NAMES, raising)
                self._before(statement.body, live, live, raising)
            elif isinstance(statement, ast.If):
                branches = [self._before(part, live, jumping, raising) for part in (statement.body, statement.orelse)]
                live = _reads([statement.test]).union(*branches)
            elif isinstance(statement, ast.With | ast.AsyncWith):  # which may swallow an error
                live = _reads(statement.items) | live | self._before(statement.body, live, jumping, live)
            elif hasattr(statement, "handlers") or isinstance(statement, ast.Match):
                clauses = [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
                blocks = [getattr(statement, field, []) for field in ("body", "orelse", "finalbody")]
                later = [*clauses, *blocks[1], *blocks[2], *filter(None, [getattr(statement, "subject", None)])]
                live |= jumping | _reads(later)
                parts = [*blocks, *[clause.body for clause in clauses]]
                live = live.union(*[self._before(part, live, jumping, live) for part in parts])
            elif isinstance(statement, ast.Break | ast.Continue):
                live = jumping
            else:
                assigned = [name for target in targets_of(statement) for name in target_names(target)]
                live = live.difference(assigned) | _reads([statement])
        return live | raising


liveness_of = lru_cache(maxsize=64)(Liveness)
