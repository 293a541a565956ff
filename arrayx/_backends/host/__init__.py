"""`cpu`: NumPy memory, computed by NumPy or by XLA programs."""
