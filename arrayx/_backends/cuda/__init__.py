"""`cuda:N`: CuPy memory, computed by generated kernels and CuPy."""
