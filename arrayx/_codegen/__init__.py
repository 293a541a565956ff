"""From nests and regions to code. Generators see `_ir` and `_runtime`, never an `Array`."""
