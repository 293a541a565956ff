"""NumPy's generators, with their draws forwarded. Each is a subclass, so that any library takes it for NumPy's."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np

from arrayx._core import engine
from arrayx._core.engine import Array
from arrayx.numpy._members import method_of, replace

_Kind = TypeVar("_Kind", bound=type)


def _shuffle(theirs: Callable[..., None], x: Any, /, *args: Any, **kwargs: Any) -> None:
    """The rule would hand NumPy a copy of a list that holds arrays."""
    if isinstance(x, Array):
        engine.forward(theirs, (x, *args), kwargs)
    else:
        theirs(x, *args, **kwargs)


@wraps(np.random.shuffle)
def shuffle(x: Any) -> None:
    _shuffle(np.random.shuffle, x)


def _draw(name: str) -> "cached_property[Any]":
    # NumPy's methods call each other and need its own arrays back, so they run on a twin with the same bits.
    return cached_property(lambda self: method_of(self, name, getattr(self._twin, name)))


def _forwarding_draws(kind: _Kind) -> _Kind:
    for name, member in vars(kind.__mro__[1]).items():
        if not name.startswith("_") and callable(member) and name not in vars(kind):
            setattr(kind, name, draw := _draw(name))
            draw.__set_name__(kind, name)
    kind.__module__, kind.__doc__ = "arrayx.numpy.random", kind.__mro__[1].__doc__
    replace(kind.__mro__[1], kind)
    return kind


@_forwarding_draws
class Generator(np.random.Generator):
    def __init__(self, bit_generator: np.random.BitGenerator) -> None:
        super().__init__(bit_generator)
        self._twin = np.random.Generator(bit_generator)

    def __reduce__(self) -> Any:
        return type(self), (self.bit_generator,)

    @wraps(np.random.Generator.shuffle)
    def shuffle(self, x: Any, axis: int = 0) -> None:
        _shuffle(self._twin.shuffle, x, axis)

    def spawn(self, n_children: int) -> list[np.random.Generator]:
        return [type(self)(bits) for bits in self.bit_generator.spawn(n_children)]


@_forwarding_draws
class RandomState(np.random.RandomState):
    def __init__(self, seed: Any = None) -> None:
        self._twin = seed if type(seed) is np.random.RandomState else np.random.RandomState(seed)
        super().__init__(self._twin._bit_generator)

    def __reduce__(self) -> Any:
        return type(self), (self._twin,)

    @wraps(np.random.RandomState.shuffle)
    def shuffle(self, x: Any) -> None:
        _shuffle(self._twin.shuffle, x)


@wraps(np.random.default_rng)
def default_rng(seed: Any = None) -> Generator:
    return seed if isinstance(seed, Generator) else Generator(np.random.default_rng(seed).bit_generator)


default_rng.__module__ = shuffle.__module__ = "arrayx.numpy.random"
shuffle.__qualname__ = "shuffle"
replace(np.random.default_rng, default_rng)
replace(np.random.shuffle, shuffle)
