"""Which modules count as the program's own."""

import os
from collections.abc import Mapping
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from typing import Any, NamedTuple

NEVER = ("arrayx", "numpy")

_LIBRARY = os.path.dirname(os.path.realpath(os.__file__)) + os.sep


class Reach(NamedTuple):
    """All that is not installed, and the packages in `include`, less those in `exclude`. The longer name decides."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def covers(self, module: str, file: object) -> bool:
        if module in ("__main__", "__mp_main__"):
            return True
        if module.partition(".")[0] in NEVER:
            return False
        if named := [name for name in (*self.exclude, *self.include) if f"{module}.".startswith(f"{name}.")]:
            return max(named, key=len) not in self.exclude
        return isinstance(file, str) and bool(file) and not is_installed(file)

    def covers_globals(self, globals: Mapping[str, Any]) -> bool:
        return self.covers(str(globals.get("__name__")), globals.get("__file__"))

    def check(self) -> None:
        for option, names in (("--include", self.include), ("--exclude", self.exclude)):
            for name in names:
                if name.partition(".")[0] in NEVER and option == "--include":
                    raise ValueError(f"{option} {name}: NumPy and arrayx themselves always stay as they are")
                if not _exists(name):
                    raise ValueError(f"{option} {name}: no such module; give the name that `import` takes")


def is_installed(file: str) -> bool:
    return _holds_installed(os.path.dirname(file))


@cache  # SciPy alone asks for hundreds of modules, in a few folders
def _holds_installed(folder: str) -> bool:
    path = os.path.realpath(folder) + os.sep
    return path.startswith(_LIBRARY) or not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def _exists(module: str) -> bool:
    """Without running any of its packages."""
    top, *rest = module.split(".")
    if not all(part.isidentifier() for part in (top, *rest)) or top == "__main__":
        return False
    spec = find_spec(top)
    for part in rest:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return spec is not None
