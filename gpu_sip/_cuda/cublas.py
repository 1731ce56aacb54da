"""cuBLAS, through CuPy's bindings."""

import os
from collections import defaultdict
from collections.abc import Callable

from cupy.cuda import cublas

from gpu_sip._cuda.runtime import current_stream, on_device

OPS = {"N": cublas.CUBLAS_OP_N, "T": cublas.CUBLAS_OP_T, "C": cublas.CUBLAS_OP_C}
set_results_on_device: Callable[[int, bool], None] = cublas.setPointerMode

_PEDANTIC_MATH = 2
_PRECISION_OVERRIDES = (
    "NVIDIA_TF32_OVERRIDE",
    "CUBLAS_EMULATE_SINGLE_PRECISION",
    "CUBLAS_EMULATE_DOUBLE_PRECISION",
)

# Handles are reused and never destroyed: cublasDestroy waits for the whole device.
_idle_handles: defaultdict[int, list[int]] = defaultdict(list)


def acquire_handle(device: int) -> int:
    """A handle for one thread's use. CuPy's own will not do, since other code changes its modes."""
    try:
        return _idle_handles[device].pop()
    except IndexError:
        with on_device(device):
            handle: int = cublas.create()
    # The default mode has full precision unless the environment overrides it. The pedantic one
    # cannot be overridden, but may be slower.
    if any(os.environ.get(name, "0") != "0" for name in _PRECISION_OVERRIDES):
        cublas.setMathMode(handle, _PEDANTIC_MATH)
    return handle


def release_handle(device: int, handle: int) -> None:
    _idle_handles[device].append(handle)


def binding(name: str) -> Callable[..., None]:
    """A routine such as "zgemm". It runs on the current stream."""
    return _zdotc if name == "zdotc" else getattr(cublas, name)


def _zdotc(handle: int, *arguments: int) -> None:
    """The one binding that forgets to set the stream."""
    cublas.setStream(handle, current_stream().ptr)
    cublas.zdotc(handle, *arguments)
