"""Which devices exist, and which one runs a call."""
