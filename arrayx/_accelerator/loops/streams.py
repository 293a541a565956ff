"""Random generators: where their states lie, and which draws the loop machine does itself."""

import ctypes
import random
import struct
import sys
from functools import cache, lru_cache
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.functions import numpy_generators
from arrayx._accelerator.loops import correlated
from arrayx._accelerator.loops.machine import DISTRIBUTIONS, Stream
from arrayx._accelerator.loops.ways import Routine, Way
from arrayx._accelerator.sites import DONE, member

_NUMPYS = {
    "random": Routine("draw_standard", "size", DISTRIBUTIONS["uniform"]),
    "standard_normal": Routine("draw_standard", "size", DISTRIBUTIONS["normal"]),
    "uniform": Routine("draw_uniform", "low high size"),
    "normal": Routine("draw_normal", "loc scale size"),
    "exponential": Routine("draw_exponential", "scale size"),
    "choice": Routine("draw_choice", "a size replace p"),
    "poisson": Routine("draw_poisson", "lam size"),
    "multivariate_normal": Routine("draw_in_python", "mean cov size", correlated.draw),
    "shuffle": Routine("draw_shuffle", "."),
}
NATIVE_DRAWS = {
    "Generator": _NUMPYS | {"integers": Routine("draw_integer", "low high size")},
    "RandomState": _NUMPYS
    | {
        "rand": Routine("draw_shaped", "...", DISTRIBUTIONS["uniform"]),
        "randn": Routine("draw_shaped", "...", DISTRIBUTIONS["normal"]),
        "random_sample": _NUMPYS["random"],
        "randint": Routine("draw_integer", "low high size"),
        "permutation": Routine("draw_permutation", "."),
        "binomial": Routine("draw_binomial", "n p size"),
    },
    "Random": {
        "random": Routine("draw_standard", "", DISTRIBUTIONS["uniform"]),
        "uniform": Routine("draw_uniform", ". ."),
        "randrange": Routine("draw_integer", ". ."),
        "randint": Routine("draw_integer", ". .", True),
        "choice": Routine("draw_item", "."),
        "gauss": Routine("draw_gauss", "mu sigma"),
        "normalvariate": Routine("draw_gauss", "mu sigma", True),
        "expovariate": Routine("draw_by_rate", "lambd"),
        "shuffle": _NUMPYS["shuffle"],
        "sample": Routine("draw_sample", ". k"),
        "choices": Routine("draw_items", ". weights * k"),
    },
}
# All the methods that it may call, with the most positional arguments that have no `out`.
DRAWS = dict.fromkeys(["random", "standard_normal", "standard_exponential", "shuffle"], 1) | {"standard_gamma": 2}
_OTHERS = "rand randn randint random_sample uniform normal integers exponential poisson binomial choice beta gamma"
_OTHERS += " lognormal geometric permutation multinomial dirichlet laplace triangular standard_cauchy standard_t"
_OTHERS += " chisquare rayleigh gauss normalvariate randrange expovariate getrandbits sample choices"
_OTHERS += " multivariate_normal weibull pareto vonmises logistic gumbel power zipf betavariate gammavariate"
_OTHERS += " noncentral_chisquare negative_binomial hypergeometric wald"
DRAWS |= dict.fromkeys(_OTHERS.split(), 4)
# The arguments on which a routine must agree with the generator, unless it leaves them to that.
_TRIALS: dict[str, list[tuple[Any, ...]]] = {
    "draw_uniform": [(1, 4)],
    "draw_normal": [(1, 3), (np.array([0.1, 2]), 3)],
    "draw_exponential": [(3,)],
    "draw_integer": [(2, 9), (4, 5)],
    "draw_choice": [(7,), ([5, 6, 8], 3, True, [0.2, 0.5, 0.3]), (9, 3), (7, 2, False)],
    "draw_permutation": [(1,), (9,)],
    "draw_item": [([5, 6, 8],)],
    "draw_gauss": [(1, 3)],
    "draw_by_rate": [(3,)],
    "draw_poisson": [(0.5,), (9.5,), (2, 700)],
    "draw_in_python": [([1, 2.5, 3], np.eye(3) + 0.25, *size) for size in [(), (1,), (5,)]] * 2,
    "draw_binomial": [(1, 0.3), (59, 0.5), (20, 0.8), (2, 0.4, 50)],
    "draw_shuffle": [([*range(9)],)],
    "draw_sample": [(range(21), 5), (range(22), 5), (range(85), 6), (range(86), 6)],
    "draw_items": [([5, 6, 8],), ([5, 6, 8], [0.2, 1, 0.7])],
}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def classify_draw(function: Any, positional: int, keywords: tuple[str, ...]) -> Way | None:
    """The generator is the first argument, unless the function is a built-in one that is bound to it."""
    name, is_bound = function.__name__, type(function) is BuiltinFunctionType
    positional -= not is_bound
    for owner in (random.Random, *numpy_generators()):
        is_own = type(function.__self__) is owner if is_bound else member(owner, name) is function
        if is_own and 0 <= positional <= DRAWS.get(name, -1) and "out" not in keywords:
            has_routine = name in NATIVE_DRAWS[owner.__name__] and _agrees(owner, name)
            way = NATIVE_DRAWS[owner.__name__][name].way("draw", positional, keywords) if has_routine else Way("draw")
            return way if name != "shuffle" else way._replace(changed=1) if positional else None
    return None


@cache
def _agrees(owner: Any, name: str) -> bool:
    """A compiler may have fused a product with its sum, and another version may draw otherwise."""
    ours, theirs = [np.random.default_rng(0) if owner.__name__ == "Generator" else owner(0) for _ in range(2)]
    routine, stream = NATIVE_DRAWS[owner.__name__][name], _new_stream(ours)
    trials = _TRIALS.get(routine.name, [()])
    for args in trials * (24 // len(trials)):
        given, also = [
            [[*arg] if type(arg) is list else arg for arg in args] for _ in range(2)
        ]  # which may be shuffled
        drawn = stream.try_out(routine.way("draw", len(args), ()), *given)
        if drawn is not DONE and not (
            _is_same(drawn, getattr(theirs, name)(*also)) and all(map(_is_same, given, also))
        ):
            return False
    return True


def _is_same(drawn: Any, expected: Any) -> bool:
    return type(drawn) is type(expected) and np.array_equal(drawn, expected)


def stream_of(generator: Any) -> Stream:
    if type(generator) not in (random.Random, *numpy_generators()):
        raise Refusal(f"it draws from a {type(generator).__name__}")
    if type(generator) is random.Random and vars(generator).keys() != {"gauss_next"}:
        raise Refusal("it draws from a generator that has been patched")
    return _shared_stream(generator, getattr(generator, "_bit_generator", None))


@lru_cache(maxsize=16)
def _shared_stream(generator: Any, bits: Any) -> Stream:
    return _new_stream(generator)


def _new_stream(generator: Any, *, is_on_trial: bool = False) -> Stream:
    if type(generator) is random.Random:
        return Stream(generator, ((generator, random.Random.__base__.__basicsize__),), None)  # type: ignore[union-attr]
    if type(bits := generator._bit_generator) not in [getattr(np.random, name) for name in _BIT_GENERATORS]:
        raise Refusal(f"it draws from a {type(bits).__name__}")
    parts = tuple([(part, type(part).__basicsize__) for part in (generator, bits)])
    if type(generator) is np.random.Generator:
        return Stream(
            generator, parts, bits, functions=_distributions(), has_ziggurat=is_on_trial or _ziggurat_agrees()
        )
    is_twister = type(bits) is np.random.MT19937 and (is_on_trial or _twister_agrees())
    return Stream(generator, parts, bits, spare=id(generator) + _place_of_spare(), is_twister=is_twister)


@cache
def _twister_agrees() -> bool:
    """Whether its state lies as `twister.h` has it, and many draws at once are NumPy's."""
    ours, theirs = np.random.RandomState(0), np.random.RandomState(0)
    fields = ours.get_state(legacy=False)["state"]
    state = fields["key"].tobytes() + struct.pack("i", fields["pos"])
    if ctypes.string_at(ours._bit_generator.ctypes.state_address, len(state)) != state:
        return False
    stream = _new_stream(ours, is_on_trial=True)
    expected = {"normal": theirs.normal(1, 3, 701), "uniform": theirs.uniform(1, 4, 701)}
    expected["exponential"] = 1 + theirs.exponential(3, 701)
    if not all((stream.reals(DISTRIBUTIONS[name], 1, 3, 701) == drawn).all() for name, drawn in expected.items()):
        return False
    return bool((stream.integers(-2, 9, 50) == theirs.randint(-2, 9, 50)).all())


@cache
def _ziggurat_agrees() -> bool:
    """Whether NumPy takes its words apart as `ziggurat.h` does."""
    ours, theirs = _new_stream(np.random.default_rng(0), is_on_trial=True), np.random.default_rng(0)
    return bool((ours.reals(DISTRIBUTIONS["normal"], -0.0, 1, 2000) == theirs.standard_normal(2000)).all())


@cache
def _distributions() -> tuple[Any, ...]:
    """NumPy exports these for CFFI."""
    library = ctypes.CDLL(sys.modules["numpy.random._generator"].__file__)
    names = "random_standard_normal", "random_standard_exponential", "random_bounded_uint64"
    return tuple([ctypes.cast(library[name], ctypes.c_void_p).value for name in names])


@cache
def _place_of_spare() -> int:
    """Where a `RandomState` keeps the second of a pair of normal numbers, after the flag that it has one."""
    generator = np.random.RandomState(0)
    generator.standard_normal()
    body = ctypes.string_at(id(generator), type(generator).__basicsize__)
    return body.index(struct.pack("id", 1, generator.standard_normal()))
