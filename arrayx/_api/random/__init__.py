"""The parts of `arrayx.random`."""

from arrayx._api.random.algorithms import define_prng

__all__ = ["define_prng"]
