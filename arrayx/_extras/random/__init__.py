"""The parts of `arrayx.random`."""
