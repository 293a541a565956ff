"""CUDA C++ for kernels, and its launches."""
