"""Compiling statements on arrays into the engine's plans."""
