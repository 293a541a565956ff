"""How the loop machine is told what to do with a function."""

from typing import Any, NamedTuple

# The assembler calls these as if they were functions.
ERRSTATE = object()  # at the start and at the end of a `with np.errstate(...)`
ADDS_AT_ONCE = object()  # asks of a term of a `sum`


class Way(NamedTuple):
    """`machine/calls.pxi` has the kinds and the routines. A routine leaves unusual arguments to the function itself."""

    kind: str
    routine: str = ""
    detail: Any = None
    places: tuple[int, ...] | None = None  # of the routine's parameters among the arguments, and -1 for a missing one
    changed: int = -1  # the place of the argument that the function writes to
    recipe: Any = None  # of `recipes.py`, for what the routine leaves
    takes_numbers: bool = False  # whether the recipe does, for its first argument


class Routine(NamedTuple):
    """In `parameters`, a dot takes no keyword and those after a star need one. "..." takes any positional arguments."""

    name: str
    parameters: str
    detail: Any = None

    def way(self, kind: str, positional: int, keywords: tuple[str, ...]) -> Way:
        """The arguments of the keywords come after the others."""
        if self.parameters == "...":
            return Way(kind) if keywords else Way(kind, self.name, self.detail)
        names, most = self.parameters.replace("*", "").split(), len(self.parameters.partition("*")[0].split())
        if positional > most or not set(keywords) <= set(names[positional:]):
            return Way(kind)
        named = [positional + keywords.index(name) if name in keywords else -1 for name in names[positional:]]
        return Way(kind, self.name, self.detail, (*range(positional), *named))
