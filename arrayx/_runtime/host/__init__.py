"""`cpu`: NumPy's memory and functions."""
