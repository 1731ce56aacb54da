"""Other ways to make a connector's call, each set up at its best, or None where it cannot run."""

import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg.blas

from bench.blas_case import ALPHA, LEVEL_1, LOOP_BATCH, REDUCTIONS, Case
from bench.harness import Run
from gpu_sip._cli.place import Place
from gpu_sip._core.dtypes import blas_name
from gpu_sip._core.operands import Array


class Arrays(NamedTuple):
    a: Array
    b: Array
    out: Array


def returning(out: Array, function: Callable[..., object], *arguments: Any) -> Run:
    def run() -> Array:
        function(*arguments)
        return out

    return run


def _name(case: Case, routine: str) -> str:
    return blas_name("dotc" if routine == "dot" else routine, case.dtype)


def _bare(function: Callable[..., None], case: Case, xp: Any, arrays: Arrays) -> Run:
    """With every scalar, op and table of pointers made ready beforehand."""
    bindings, kept = xp.cuda.cublas, []
    handle = xp.cuda.device.get_cublas_handle()

    def converted(value: Any) -> int:
        if isinstance(value, float):
            kept.append(np.array(value, case.dtype))
            return kept[-1].ctypes.data
        if isinstance(value, list):
            value = xp.asarray(np.array([item.data.ptr for item in value]))
            kept.append(value)
        if isinstance(value, str):
            return "NTC".index(value)
        return value if isinstance(value, int) else int(value.data.ptr)

    arguments = list(map(converted, case.arguments(*arrays)))

    def run(kept: object = kept) -> Array:
        function(handle, *arguments)
        return arrays.out

    def run_into_device() -> Array:
        bindings.setPointerMode(handle, 1)
        run()
        bindings.setPointerMode(handle, 0)
        return arrays.out

    return run_into_device if case.routine in REDUCTIONS else run


def bare_cublas(case: Case, place: Place, arrays: Arrays) -> Run | None:
    """CuPy's bindings, in which a batched GEMV is a GEMM with one column."""
    if not place.is_gpu or case.routine == "copy":
        return None
    name = case.routine
    if case.batch > 1:
        case = case._replace(routine=name.replace("gemv", "gemm"))
        name = "gemmStridedBatched" if name.endswith("_strided") else "gemmBatched"
    return _bare(getattr(place.xp.cuda.cublas, _name(case, name)), case, place.xp, arrays)


def cublas_batched_gemv(case: Case, place: Place, arrays: Arrays) -> Run | None:
    if not (
        place.is_gpu and case.routine.startswith("gemv_") and importlib.util.find_spec("nvmath")
    ):
        return None
    name = "gemv_strided_batched" if case.routine.endswith("_strided") else "gemv_batched"
    bindings = importlib.import_module("nvmath.bindings.cublas")
    return _bare(getattr(bindings, _name(case, name)), case, place.xp, arrays)


def cupy_wrapper(case: Case, place: Place, arrays: Arrays) -> Run | None:
    if not place.is_gpu or case.batch > 1:
        return None
    wrappers = importlib.import_module("cupy.cublas")
    x, y, out = (each.ravel() for each in arrays)
    a, b, c = (each[0].T for each in arrays)
    op = case.op.replace("C", "H")
    function, *arguments = {
        "dot": (wrappers.dotc if case.dtype.kind == "c" else wrappers.dot, x, y, out),
        "dotu": (wrappers.dotu if case.dtype.kind == "c" else wrappers.dot, x, y, out),
        "nrm2": (wrappers.nrm2, x, out),
        "axpy": (wrappers.axpy, ALPHA, x, out),
        "scal": (wrappers.scal, ALPHA, out),
        "copy": (place.xp.copyto, out, x),
        "gemv": (wrappers.gemv, op, ALPHA, a, y, 0.0, out),
        "gemm": (wrappers.gemm, op, "N", a, b, c, ALPHA, 0.0),
    }[case.routine]
    return returning(arrays.out, function, *arguments)


def scipy_wrapper(case: Case, place: Place, arrays: Arrays) -> Run | None:
    if place.is_gpu or case.batch > 1 or case.pad:
        return None
    function = getattr(scipy.linalg.blas, _name(case, case.routine))
    x, y, out = (each.ravel() for each in arrays)
    a, b, c = (each[0].T for each in arrays)
    op = "NTC".index(case.op)
    if case.routine in REDUCTIONS:
        vectors = (x,) if case.routine == "nrm2" else (x, y)
        return lambda: function(*vectors)
    arguments = {
        "axpy": (x, out, case.m, ALPHA),
        "scal": (ALPHA, out),
        "copy": (x, out),
        "gemv": (ALPHA, a, y, 0.0, out, 0, 1, 0, 1, op, True),
        "gemm": (ALPHA, a, b, 0.0, c, op, 0, True),
    }[case.routine]
    return returning(arrays.out, function, *arguments)


def loop_of_single_calls(case: Case, place: Place, arrays: Arrays) -> Run | None:
    """Of bare cuBLAS or of SciPy. It is what the hipBLAS connector does for a batched GEMV."""
    if not 1 < case.batch <= LOOP_BATCH or case.pad:
        return None
    single = case._replace(routine=case.routine[:4], batch=1)
    peer = bare_cublas if place.is_gpu else scipy_wrapper
    runs: list[Any] = [
        peer(single, place, Arrays(*(x[i : i + 1] for x in arrays))) for i in range(case.batch)
    ]
    return returning(arrays.out, lambda: [run() for run in runs])


def array_matmul(case: Case, place: Place, arrays: Arrays) -> Run | None:
    """Given alpha for nothing, in a copy of B."""
    if case.routine in LEVEL_1 or case.batch == 1:
        return None
    a, b, out = (x[..., :rows] for x, (rows, _) in zip(arrays, case.shapes, strict=True))
    b, target = ALPHA * b, None if place.is_gpu else out
    return lambda: place.xp.matmul(b, a if case.op == "N" else a.conj().swapaxes(1, 2), out=target)


PEERS: dict[str, Callable[[Case, Place, Arrays], Run | None]] = {
    "cublas": bare_cublas,
    "cublas-gemv": cublas_batched_gemv,
    "cupy.cublas": cupy_wrapper,
    "scipy": scipy_wrapper,
    "loop": loop_of_single_calls,
    "matmul": array_matmul,
}
