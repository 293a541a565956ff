"""`xla:*`: XLA buffers, computed by XLA programs. The `cpu` backend borrows the lowering."""
