"""Kernels on `cpu`, run in tiles by NumPy or by XLA programs."""
