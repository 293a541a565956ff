"""A pytest plugin that makes arrayx the array namespace of a consumer's own tests, and keeps only those."""

import os
from collections.abc import Iterator

import pytest

import arrayx

SUITE = os.environ["CONFORMANCE_SUITE"]
DEVICE = os.environ["ARRAYX_DEVICE"]


def _sklearn_cases(include_numpy_namespaces: bool = True) -> Iterator[tuple[str, str, str]]:
    for dtype in ("float64", "float32"):
        yield "arrayx", DEVICE, dtype


def pytest_configure(config: pytest.Config) -> None:
    if SUITE == "sklearn":
        from sklearn.utils import _array_api

        _array_api.yield_namespaces = lambda include_numpy_namespaces=True: iter(["arrayx"])
        _array_api.yield_namespace_device_dtype_combinations = _sklearn_cases
    elif SUITE == "scipy":
        from scipy import conftest

        conftest.xp_known_backends.add("arrayx")
        if DEVICE.startswith(("cuda", "xla:gpu")):
            conftest.xp_skip_cpu_only_backends.add("arrayx")
    elif SUITE == "array-api-extra":  # a setting of its repository, which its wheel does not carry
        config.addinivalue_line("filterwarnings", "error::DeprecationWarning:array_api_extra")


class _ExtraBackend:
    """Stands where array-api-extra expects a member of its own list of backends."""

    name = value = modname = "arrayx"

    def like(self, *others: object) -> bool:
        return False


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    fixture, value = {"scipy": ("xp", arrayx), "array-api-extra": ("library", _ExtraBackend())}.get(SUITE, ("", None))
    given = [str(mark.args[0]).replace(",", " ").split() for mark in metafunc.definition.iter_markers("parametrize")]
    if fixture in metafunc.fixturenames and not any(fixture in names for names in given):
        metafunc.definition.add_marker(pytest.mark.parametrize(fixture, [value], ids=["arrayx"], indirect=True))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if "arrayx" in item.name]
