"""`cpu`: its memory, the block interpreter and its routines, threads, and loading kernels."""
