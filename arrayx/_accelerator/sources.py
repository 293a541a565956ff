"""From the code that Python compiled to the same code with sites, and back."""

import __future__

import ast
import atexit
import gc
import marshal
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from types import CodeType, FunctionType
from typing import Any

from arrayx._accelerator import hooks, sites
from arrayx._accelerator.failures import Refusal, reason_for, untranslated
from arrayx._accelerator.instrumenting import MARK, instrumented
from arrayx._accelerator.scopes import Scope
from arrayx._accelerator.sites import Group, LoopSite, Meter, Site
from arrayx._accelerator.survey import Survey, literal_key

Tree = ast.Module | ast.Interactive

_CACHED_FROM = 3000  # characters of source in one process, which take as long to translate as the cache to import
_KEPT_UP_TO = 50_000  # characters, beyond which trees would take megabytes
_BUDGET = 3_000_000  # nanoseconds that a passage runs before the compiler looks at it
_SURVEY_COST = 500  # nanoseconds for each character
_OPTIMIZED = 1  # the flag of a function's code
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")

by_file: dict[str, list["Source"]] = {}
_originals: dict[int, tuple[CodeType, CodeType]] = {}  # by the id of code with sites: its original, and itself
_translated = 0


class Source:
    """A file, or a cell, which has no `text`. `parse` gives a new tree each time, since few trees are kept.

    If it `is_drop_in`, only its writes get sites. Where a GPU's work is cut may change the last bits of a sum, so those
    are compiled from their first run.
    """

    def __init__(self, original: CodeType, parse: Callable[[], Tree], text: str | bytes, *, is_drop_in: bool) -> None:
        self.original, self._parse, self._text, self.is_drop_in = original, parse, text, is_drop_in
        self.sites: dict[int, Any] = {}
        self._groups: dict[int, Group] = {}
        self.twins: dict[CodeType, CodeType] = {}  # for the original of each code object, the one with sites
        self._literals: dict[bytes, Any] = {}  # the original's own objects, since programs ask `mode is "train"`
        self._first_survey: Survey | None = None  # that of its translation
        self.code = self._link(self._template(), original)

    @cached_property
    def survey(self) -> Survey:
        with quietly():
            survey = self._first_survey or Survey(self._parse(), is_cell=not self._text)
        for constant in survey.constants:
            constant.value = self._literals.get(literal_key(constant.value), constant.value)
        self._first_survey = None
        return survey

    def _template(self) -> CodeType:
        global _translated
        _translated += len(self._text)
        if not self._text or _translated < _CACHED_FROM:
            return self._translate()
        from arrayx._runtime import disk_cache

        version = disk_cache.version_of(*[f"_accelerator/{name}.py" for name in ("scopes", "survey", "instrumenting")])
        key = repr((sys.version, version, literal_key(self.original), self._text, self.is_drop_in))
        if (stored := disk_cache.load(key)) is None:
            disk_cache.save(key, stored := marshal.dumps(self._translate()))
        template: CodeType = marshal.loads(stored)
        return template

    def _translate(self) -> CodeType:
        with quietly():
            tree = self._parse()
            if self._compile(tree) != self.original:
                raise Refusal("its source is not that of the code which runs")
            survey = Survey(tree, is_cell=not self._text)
            with instrumented([spot for spot in survey.spots.values() if spot.writes_item or not self.is_drop_in]):
                template = self._compile(tree)
        self._first_survey = survey if self._text and _translated <= _KEPT_UP_TO else None
        return template

    def _compile(self, tree: Tree) -> CodeType:
        flags = self.original.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        mode = "single" if isinstance(tree, ast.Interactive) else "exec"
        code: CodeType = compile(tree, self.original.co_filename, mode, flags, dont_inherit=True)
        return code

    def _link(self, template: CodeType, original: CodeType) -> CodeType:
        constants, inner = list(template.co_consts), inner_codes(original)
        if original.co_name == "__del__" or "weakref" in original.co_names:
            sites.set_finalizers(True)
        self._literals |= {literal_key(x): x for x in original.co_consts if type(x) is not CodeType}
        is_at_top = not template.co_flags & _OPTIMIZED
        for k, constant in enumerate(constants):
            if type(constant) is CodeType:
                constants[k] = self._link(constant, inner.pop(0))
            elif type(constant) is str and constant.startswith(MARK):
                constants[k] = self._meaning(*map(int, constant.removeprefix(MARK).split()), is_at_top=is_at_top)
            else:
                constants[k] = self._literals.get(literal_key(constant), constant)
        if inner or (template.co_name, template.co_freevars) != (original.co_name, original.co_freevars):
            raise RuntimeError(f"the code of {original.co_name} has changed its shape")
        code = self.twins[original] = template.replace(co_consts=tuple(constants), co_filename=original.co_filename)
        _originals[id(code)] = original, code
        if not is_at_top and (own := _own_sites(code)) is not None:
            function = Group(code, original)
            for site in own:
                function.add(site)
        return code

    def _meaning(
        self, number: int, first: int | None = None, group: int = -1, draws: int = 0, *, is_at_top: bool
    ) -> Any:
        """Of a placeholder. A loop has no first site, and a group has only its loop's number."""
        if first is None:
            return self._groups.setdefault(number, Group())
        site = self._site(number, first, is_at_top=is_at_top)
        site.draws, site.is_prompt = bool(draws), self.is_drop_in
        if group >= 0:
            self._groups.setdefault(group, Group()).add(site)
        return site

    def _site(self, number: int, first: int, *, is_at_top: bool) -> Meter:
        if number not in self.sites:
            leader = None if first in (number, -1) else self._site(first, first, is_at_top=is_at_top)
            budget = max(_BUDGET, _SURVEY_COST * len(self._text))
            self.sites[number] = (LoopSite if first == -1 else Site)(self, number, leader, budget, is_at_top=is_at_top)
        site: Meter = self.sites[number]
        return site


def with_sites(
    original: CodeType, parse: Callable[[], Tree], text: str | bytes = "", *, is_drop_in: bool = False
) -> CodeType:
    """Code that does what `original` does. If anything fails it is `original` itself, and the profile says why."""
    try:
        if not _prepare():
            raise Refusal('ARRAYX_FUSE is "never"')
        source = Source(original, parse, text, is_drop_in=is_drop_in)
    except Exception as error:
        untranslated[original.co_filename] = reason_for(error)
        return original
    by_file.setdefault(original.co_filename, []).append(source)
    return source.code


def original_of(code: CodeType) -> CodeType:
    return _originals[id(code)][0] if id(code) in _originals else code


def source_of(code: CodeType) -> Source | None:
    original = original_of(code)
    return next((source for source in reversed(by_file.get(code.co_filename, ())) if original in source.twins), None)


def scope_of(code: CodeType) -> Scope | None:
    """That of a function whose source is known."""
    source = source_of(code)
    found = source.survey.functions.get((code.co_name, code.co_firstlineno), []) if source else []
    if len(found) > 1:  # lambdas on one line. If one is inside another, both hold the inner one's code
        places = [(line, column) for line, _, column, end in original_of(code).co_positions() if end]
        found = [scope for scope in found if places and all(_holds(scope.node, place) for place in places)]
    return found[0] if len(found) == 1 else None


def function_at(node: ast.FunctionDef | ast.Lambda) -> tuple[CodeType, Scope] | None:
    """The code with sites, and the scope, of a node of some survey."""
    for source in [source for sources in by_file.values() for source in sources if "survey" in vars(source)]:
        for code in source.twins.values():
            if code.co_firstlineno == node.lineno and (scope := scope_of(code)) and scope.node is node:
                return code, scope
    return None


def _holds(node: Any, place: tuple[Any, Any]) -> bool:
    return (node.lineno, node.col_offset) <= place < (node.end_lineno, node.end_col_offset)


def inner_codes(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if type(constant) is CodeType]


def _own_sites(code: CodeType) -> list[Meter] | None:
    """With those of its comprehensions. None if it makes a function that has some, since that may outlive the call."""
    found = [constant for constant in code.co_consts if isinstance(constant, Meter)]
    for inner in inner_codes(code):
        if (more := _own_sites(inner)) is None or (more and inner.co_name not in _COMPREHENSIONS):
            return None
        found += more
    return found


@contextmanager
def quietly() -> Iterator[None]:
    """Python has already warned of this source. `catch_warnings` would make it repeat what it has given once."""
    filters: Any = warnings.filters
    ours = [("ignore", None, category, None, 0) for category in (SyntaxWarning, DeprecationWarning)]
    filters[:0] = ours
    try:
        yield
    finally:
        for entry in ours:
            with suppress(ValueError):  # another thread has reset them
                filters.remove(entry)


@cache
def _prepare() -> bool:
    """Whether anything is to be compiled."""
    sites.connect(hooks)
    if os.environ.get("ARRAYX_COMPILE") or os.environ.get("ARRAYX_FUSE"):  # else the settings need not be imported yet
        from arrayx._config.settings import current

        if current().fuse == "never":
            return False
        sites.set_eager("always" in (current().compile, current().fuse))
    # Numba reads a function's `__code__`, and cloudpickle ships it. They must see what the user wrote.
    (members,) = gc.get_referents(vars(FunctionType))
    members["__code__"] = property(lambda function: original_of(sites.code_of(function)), members["__code__"].__set__)
    sites.note_modified(FunctionType)
    return True


@atexit.register  # before the program's own handlers, and so it runs after them
def _let_go() -> None:
    """Compiled code holds the program's globals, and the cycle collector does not look into code objects. So they would
    outlive Python's exit, and a file that was left open would never be flushed."""
    sites.stop()
    for source in [source for sources in [*by_file.values()] for source in sources]:
        vars(source).pop("survey", None)
        for site in source.sites.values():
            site.forget()
    if forget := getattr(sys.modules.get(f"{__package__}.loops.machine"), "forget", None):
        forget()
