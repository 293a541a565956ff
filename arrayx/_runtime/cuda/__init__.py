"""`cuda:N`: CuPy's memory and functions, and compiling and loading kernels."""
