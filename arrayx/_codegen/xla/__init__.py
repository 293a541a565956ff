"""XLA programs for regions."""
