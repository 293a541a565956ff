"""XLA programs for regions. `host` borrows the lowering."""
