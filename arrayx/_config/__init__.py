"""Settings, counters and the version of stored objects."""
