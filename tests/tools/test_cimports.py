"""The order of the compiled modules, which the linter of imports cannot see."""

import re

from tests.helpers import ROOT

LAYERS = ["python_api", "elements", "profile", "graph", "execute", "array", "functions", "variates"]


def test_cimports_point_down():
    core = ROOT / "arrayx" / "_core"
    sources = [*core.glob("*.pyx"), *core.glob("*.pxd"), *core.glob("*/*.pxi")]
    assert {source.stem for source in sources if source.parent == core} == set(LAYERS)
    for source in sources:
        below = LAYERS[: LAYERS.index(source.stem if source.parent == core else source.parent.name)]
        imported = set(re.findall(r"from arrayx\._core\.(\w+) c?import", source.read_text()))
        assert imported <= set(below), source


def test_the_runtime_knows_nothing_of_the_core():
    sources = list((ROOT / "arrayx" / "_runtime").rglob("*.p[xy][dxi]"))
    assert sources and not [source for source in sources if "arrayx._core" in source.read_text()]


def test_the_functions_that_drop_tracebacks_catch_no_error():
    """Cython would crash on an error that has no traceback."""
    core = ROOT / "arrayx" / "_core"
    for source in core / "array" / "array_type.pxi", core / "functions" / "functions.pxi":
        entries = re.findall(r"^cdef (?:class Array:|object call_function)(?:.*\n)+?(?=\S)", source.read_text(), re.M)
        assert len(entries) == 1 and not re.search(r"^ +(except|with)\b", entries[0], re.M), source
