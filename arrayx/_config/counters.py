"""Counts of the costly things that a block of code did."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from arrayx._config.settings import current, overridden


@dataclass
class Counters:
    """What a `with counters()` block has done so far."""

    compiles: int = 0
    launches: int = 0
    transfers: int = 0
    fallbacks: int = 0


@contextmanager
def counters() -> Iterator[Counters]:
    """Count compiler runs, launches, GPU transfers and host fallbacks inside a `with` block."""
    counts = Counters()
    with overridden(counters=(*current().counters, counts)):
        yield counts


def count(event: Literal["compiles", "launches", "transfers", "fallbacks"]) -> None:
    for counts in current().counters:
        setattr(counts, event, getattr(counts, event) + 1)


def count_transfer(implicit: bool, source: object, target: object) -> None:
    """Count a copy to, from or between GPUs. One that the user did not ask for may be forbidden."""
    if implicit and current().transfers == "raise":
        raise RuntimeError(
            f'an implicit copy from {source} to {target}, under transfers="raise"; '
            f"move the array yourself with asarray(x, device={str(target)!r})"
        )
    count("transfers")
