"""Settings and counters."""
