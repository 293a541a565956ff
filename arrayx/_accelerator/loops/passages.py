"""Giving a passage of statements on small arrays to the loop machine, which then spares them NumPy's overhead."""

from functools import partial
from typing import Any

from arrayx._accelerator import hooks
from arrayx._accelerator.failures import Refusal, TooLarge
from arrayx._accelerator.loops import natives  # noqa: F401  (which the machine asks)
from arrayx._accelerator.loops.assembler import Assembler
from arrayx._accelerator.loops.machine import Passage
from arrayx._accelerator.sites import Site, Stretch
from arrayx._accelerator.survey import LONGEST_PASSAGE

_lengths: dict[Site, int] = {}  # that are still worth trying


def stretch_for(site: Site, args: tuple[Any, ...], globals: dict[str, Any]) -> Stretch:
    length = _lengths.setdefault(site, LONGEST_PASSAGE)
    if not length:
        raise Refusal(site.reason or "CPython is as quick at it")
    spots, _lengths[site] = [site.source.survey.spots[site.number]], 0
    while spots[-1].following and spots[-1].only_assigns_names and len(spots) < length:
        spots.append(spots[-1].following)
    runner = Assembler(spots[0].scope, globals).passage(spots)
    passage = Passage(runner, len(spots), partial(hooks.consider_native, site), partial(_give_up, site, len(spots)))
    sites = tuple([site.source.sites[spot.number] for spot in spots])
    return Stretch(passage, sites, None, strictness=2, computes=False)


def _give_up(site: Site, count: int, passage: Passage, error: BaseException | None) -> None:
    """The statements before one that has never been done may still gain."""
    done = [cell for cell in passage.runner.results[-count:] if any(cell.history())]
    _lengths[site] = len(done) if len(done) < count and not isinstance(error, TooLarge) else 0
    site.stretches[:] = [stretch for stretch in site.stretches if stretch.function is not passage]
    site.look_soon()
