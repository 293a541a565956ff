"""The code that runs programs and library calls. Backends see `_ir`, never an `Array`."""
