"""`xla:*` and meshes: XLA's buffers, and compiling and calling its programs."""
