"""The first import of each program that wild.py runs, on both sides.

It seeds the random generators and replaces the libraries that draw. An array that is drawn is still computed, as a real
library would read it. At exit, samples of the last arrays drawn and of the script's globals go to $WILD_ANSWERS.
"""

import atexit
import os
import random
import sys
from collections import deque
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy

DRAWING = {"matplotlib", "mpl_toolkits", "pylab", "PIL", "tqdm", "progressbar", "terminaltables"}
ENDLESS_FRAMES = 500

real: Any = sys.modules["numpy"]  # where `arrayx run --device` redirects imports, the name `numpy` above is the drop-in
drawn: deque[Any] = deque(maxlen=24)


def sample(array: Any, count: int) -> Any:
    """About `count` elements, of an array that is computed in full."""
    on_host = str(array.device) == "cpu"
    flat = (real.asarray(array) if on_host else array.to_numpy()).flat
    return flat[:: array.size // count | 1]


def is_numeric(value: Any) -> bool:
    is_array = isinstance(value, real.ndarray) or type(value).__module__ == "arrayx.numpy" and hasattr(value, "flat")
    return is_array and value.dtype.kind in "biufc"


class Blank(ModuleType):
    """Any module, class, function or object of a library that draws."""

    __path__: list[str] = []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return SPECIAL.get(name, self)

    def __call__(self, *args: Any, **options: Any) -> Any:
        for value in args:
            if is_numeric(value):
                drawn.append(sample(value, 256))
        return self

    def __repr__(self) -> str:
        return "blank"

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (object,)

    def __getitem__(self, key: object) -> "Blank":
        return self

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def __iter__(self) -> Iterator["Blank"]:
        yield self  # line, = plot(...)


class Progress(Blank):
    def __call__(self, steps: Any = None, *args: Any, **options: Any) -> Any:
        return self if steps is None else steps


BLANK = Blank("blank")


def animate(figure: object, step: Callable[..., object], frames: int = ENDLESS_FRAMES, **options: Any) -> Blank:
    for frame in range(frames):
        step(frame, *options.get("fargs", ()))
    return BLANK


SPECIAL = {
    "FuncAnimation": animate,
    "subplots": lambda *args, **options: (BLANK, BLANK),
    "tqdm": Progress("progress"),
    "ProgressBar": Progress("progress"),
}


class BlankImporter:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name.partition(".")[0] in DRAWING else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> Blank:
        return Blank(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def arrays(names: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Those among the globals, and among the attributes of the globals' objects."""
    for name, value in names.items():
        if is_numeric(value):
            yield name, value
        elif hasattr(value, "__dict__") and not isinstance(value, ModuleType) and not callable(value):
            yield from ((f"{name}.{key}", member) for key, member in vars(value).items() if is_numeric(member))


def save(names: dict[str, Any]) -> None:
    found = {name: sample(array, 16384) for name, array in arrays(names)}
    real.savez(os.environ["WILD_ANSWERS"], **{f"drawn {n}": array for n, array in enumerate(drawn)}, **found)


atexit.register(save, vars(sys.modules["__main__"]))
sys.meta_path.insert(0, BlankImporter())
random.seed(0)
numpy.random.seed(0)
