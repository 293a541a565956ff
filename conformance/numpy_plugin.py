"""A pytest plugin that gives NumPy's own tests `arrayx.numpy`, and skips those that use private names."""

import ast
import inspect
import re
import textwrap
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy
import pytest

import arrayx.numpy
from arrayx.numpy._redirect import redirect

_FOLDER = Path(numpy.__file__).parent


def _is_test_module(namespace) -> bool:
    path = Path(namespace.get("__file__") or "")
    return path.is_relative_to(_FOLDER) and path.name.startswith("test_")


redirect(_is_test_module)


@cache
def _private_names(module: ModuleType) -> set[str]:
    """What a test module imports from NumPy's private modules. Public names that come that way become ours."""
    private = set()
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            source, name = f"{getattr(node, 'module', '')}.{alias.name}".strip("."), alias.asname or alias.name
            if source.startswith("numpy.") and "._" in source and not source.startswith("numpy.testing"):
                if alias.name in numpy.__all__ and vars(module).get(name) is getattr(numpy, alias.name):
                    vars(module)[name] = getattr(arrayx.numpy, alias.name)
                else:
                    private.add(name)
    return private


@cache
def _uses_private_names(function, module: ModuleType) -> bool:
    private = _private_names(module)
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
        if isinstance(node, ast.Name) and node.id in private:
            return True
        if isinstance(node, ast.Attribute) and re.match(r"np\b.*\._[^_]", ast.unparse(node)):
            return True
    return False


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    for item in items:
        try:
            private = _uses_private_names(item.function, item.module)
        except (OSError, IndentationError):  # a test without source of its own, or with a string at the margin
            private = False
        if private:
            item.add_marker(pytest.mark.skip(reason="uses a private name"))
