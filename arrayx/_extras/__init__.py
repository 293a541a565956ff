"""What goes beyond the standard: special functions, random numbers, custom ops, XLA calls and shards."""
