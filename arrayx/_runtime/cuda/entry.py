"""What a kernel's source and its launch agree on. This imports without CuPy."""

ENTRY = "fused"  # the name of the function
BLOCK = 256  # threads
HEAD = f'extern "C" __global__ void __launch_bounds__({BLOCK}) {ENTRY}(const Arguments g)'
PARTIAL_BYTES = 16  # room for any partial result of a reduction
