"""Speeding up the user's own Python on NumPy's own arrays, so that only the time changes."""
