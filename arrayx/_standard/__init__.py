"""The standard's functions, one file for each chapter."""
