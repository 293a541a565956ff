"""Benchmarks. Each times arrayx beside its peers in one run, and checks every result."""
