"""cuBLAS, through CuPy's bindings."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from gpu_sip._cuda.runtime import cupy, current_stream, on_device

OPS = {"N": 0, "T": 1, "C": 2}

_DEFAULT_MATH, _PEDANTIC_MATH = 0, 2
_FULL_PRECISION_SUMS = 16  # or the partial sums of a 16-bit result may be added in 16 bits
_DATA_TYPES = {"float32": 0, "float16": 2, "bfloat16": 14}
_COMPUTE_32F, _DEFAULT_ALGORITHM = 68, -1
_PRECISION_OVERRIDES = (
    "NVIDIA_TF32_OVERRIDE",
    "CUBLAS_EMULATE_SINGLE_PRECISION",
    "CUBLAS_EMULATE_DOUBLE_PRECISION",
)

# Handles are reused and never destroyed: cublasDestroy waits for the whole device.
_idle_handles: defaultdict[int, list[int]] = defaultdict(list)


@functools.cache
def _bindings() -> Any:
    """Loaded on first use, since our own kernels need no cuBLAS."""
    try:
        return cupy.cuda.cublas
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(
            'this call needs cuBLAS, which does not load; install "cupy-cuda12x[ctk]" or '
            '"cupy-cuda13x[ctk]", whichever matches your CuPy, or the CUDA toolkit'
        ) from error


def why_unusable() -> str | None:
    try:
        _bindings()
    except RuntimeError as error:
        return str(error).removeprefix("this call needs cuBLAS, which ")
    return None


def acquire_handle(device: int) -> int:
    """A handle for one thread's use. CuPy's own will not do, since other code changes its modes."""
    try:
        return _idle_handles[device].pop()
    except IndexError:
        with on_device(device):
            handle: int = _bindings().create()
    # The default mode has full precision unless the environment overrides it. The pedantic one
    # cannot be overridden, but may be slower.
    overridden = any(os.environ.get(name, "0") != "0" for name in _PRECISION_OVERRIDES)
    mode = _PEDANTIC_MATH if overridden else _DEFAULT_MATH
    _bindings().setMathMode(handle, mode | _FULL_PRECISION_SUMS)
    return handle


def release_handle(device: int, handle: int) -> None:
    _idle_handles[device].append(handle)


def binding(name: str) -> Callable[..., None]:
    """A function such as "zgemm". One that computes does so on the current stream."""
    function: Callable[..., None] = getattr(_bindings(), name)
    set_stream = _bindings().setStream

    def zdotc(handle: int, n: int, x: int, incx: int, y: int, incy: int, result: int) -> None:
        """The one binding that forgets to set the stream."""
        set_stream(handle, current_stream().ptr)
        function(handle, n, x, incx, y, incy, result)

    return zdotc if name == "zdotc" else function


def mixed_binding(name: str, factors: str, result: str) -> Callable[..., None]:
    """ "gemm" or "gemmStridedBatched" on the dtypes named, with float32 scalars and sums."""
    function, in_type, out_type = binding(f"{name}Ex"), _DATA_TYPES[factors], _DATA_TYPES[result]
    b = 10 if name == "gemmStridedBatched" else 9  # the position of B, and from it that of C
    c = 2 * b - 6

    def mixed(*given: int) -> None:
        """Each matrix's address is followed by its type."""
        operands = (
            *given[:8],
            in_type,
            *given[8 : b + 1],
            in_type,
            *given[b + 1 : c + 1],
            out_type,
        )
        function(*operands, *given[c + 1 :], _COMPUTE_32F, _DEFAULT_ALGORITHM)

    return mixed
