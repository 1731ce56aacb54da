"""CUDA plumbing that knows no operation. Only `runtime` and `cublas` import CuPy."""
