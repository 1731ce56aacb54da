"""A BLAS connector for CuPy and NumPy arrays, with the argument lists of the hipBLAS connector.

Matrices are column-major. An array stands for a pointer to its first element, and increments,
leading dimensions and strides count elements. All arrays of a call are in one place, and have one
dtype: float32, float64, complex64 or complex128. `handle` is a `Handle`, or None for a default one.

A wrong type or dtype raises TypeError, and a wrong value `gpu_sip.ArgumentError`, before anything
is written.
"""

from gpu_sip.blas._gemm import gemm, gemm_batched, gemm_batched_strided
from gpu_sip.blas._gemv import gemv, gemv_batched, gemv_batched_strided
from gpu_sip.blas._handle import Handle
from gpu_sip.blas._level1 import axpy, copy, dot, dotu, nrm2, scal

__all__ = [
    "Handle",
    "axpy",
    "copy",
    "dot",
    "dotu",
    "gemm",
    "gemm_batched",
    "gemm_batched_strided",
    "gemv",
    "gemv_batched",
    "gemv_batched_strided",
    "nrm2",
    "scal",
]
