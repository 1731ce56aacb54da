"""`rfft`, `irfft`, `fft` and `ifft`, and the choice of route."""

import functools
from typing import Any

from gpu_sip._core.call import call
from gpu_sip._core.executor import Executor, Operands, Operation, Request
from gpu_sip._core.operands import HOST, Array
from gpu_sip._core.plan import plannable
from gpu_sip._core.scalars import as_flag, as_integer
from gpu_sip._ops.fft.checks import checked
from gpu_sip._ops.fft.factors import MAX_LENGTH
from gpu_sip._ops.fft.problem import Kind
from gpu_sip._ops.on_tensors import TENSOR_MARK, on_tensors


def _prepare(kind: Kind, operands: Operands, *options: Any) -> Executor:
    t = checked(operands, kind, *options)
    if operands.device == HOST:
        from gpu_sip._ops.fft.host import ScipyExecutor  # scipy.fft is slow to import

        return ScipyExecutor(operands, t)

    from gpu_sip._ops.fft.cufft import CufftExecutor
    from gpu_sip._ops.fft.gpu import FftExecutor
    from gpu_sip._ops.gpu_executor import KernelExecutor

    if t.batch == 0:
        return KernelExecutor(operands, t.out, None, str(t))
    return (FftExecutor if t.n <= MAX_LENGTH else CufftExecutor)(operands, t)


_RFFT, _IRFFT, _FFT, _IFFT = (Operation(("x",), functools.partial(_prepare, kind)) for kind in Kind)
_WINDOWED_RFFT = Operation(("x", "window"), _RFFT.prepare)


def _request(
    operation: Operation,
    x: Array,
    n: int | None,
    axis: int,
    norm: str | None,
    out: Array,
    window: Array = None,
    power: bool = False,
) -> Request:
    # Here and not in `_prepare`, since the cache cannot tell 4.0 from 4.
    if not (type(axis) is int and type(power) is bool and (n is None or type(n) is int)):
        n = None if n is None else as_integer("n", n)
        axis, power = as_integer("axis", axis), as_flag("power", power)
    if window is None:
        return operation, (x,), out, (n, axis, norm, power), ()
    return _WINDOWED_RFFT, (x, window), out, (n, axis, norm, power), ()


@plannable(functools.partial(_request, _RFFT))
def rfft(
    x: Array,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    *,
    window: Array = None,
    power: bool = False,
    out: Array = None,
) -> Array:
    """The discrete Fourier transform of real samples, as `scipy.fft.rfft`: bins 0 to n // 2.

    A CuPy array is transformed on its GPU, on the current stream, without waiting. The padding,
    the window, the norm and the power cost no further pass, and overlapping frames no copy.
    A NumPy array is transformed on the host.

    Args:
        x: float16, bfloat16, float32 or float64, with any strides. Integers count as float64.
        n: The length, to which `x` is cropped or padded with zeros. None is that of `x`.
        axis: The axis to transform. All the others are the batch.
        norm: "backward" or None for no factor, "ortho" for 1 / sqrt(n), "forward" for 1 / n.
        window: n real numbers, where `x` is, that multiply the samples first.
        power: Whether to return the real |X|², taken after the norm.
        out: Where to write the result. It may have any strides, and may overlap an input.

    Returns:
        `out`, or a new C-ordered array: in double precision if `x` is, and otherwise in single.

    Raises:
        TypeError: An argument has a wrong type or dtype.
        ArgumentError: An argument has a wrong value.
    """
    if hasattr(x, TENSOR_MARK):
        return on_tensors().rfft(x, n, axis, norm, out, window, power)
    return call(_request(_RFFT, x, n, axis, norm, out, window, power))


@plannable(functools.partial(_request, _IRFFT))
def irfft(
    x: Array, n: int | None = None, axis: int = -1, norm: str | None = None, *, out: Array = None
) -> Array:
    """The inverse of `rfft` with the same `n`, `axis` and `norm`: n real samples.

    `x` is cropped or padded to n // 2 + 1 bins, and the imaginary parts of bins 0 and n / 2 are
    ignored. Without `n`, m bins give 2 * (m - 1) samples, so pass `n` for an odd length.
    """
    if hasattr(x, TENSOR_MARK):
        return on_tensors().transform("irfft", x, n, axis, norm, out)
    return call(_request(_IRFFT, x, n, axis, norm, out))


@plannable(functools.partial(_request, _FFT))
def fft(
    x: Array, n: int | None = None, axis: int = -1, norm: str | None = None, *, out: Array = None
) -> Array:
    """The discrete Fourier transform of real or complex samples, as `scipy.fft.fft`: n bins.

    The arguments are those of `rfft`. `out` may be `x`.
    """
    if hasattr(x, TENSOR_MARK):
        return on_tensors().transform("fft", x, n, axis, norm, out)
    return call(_request(_FFT, x, n, axis, norm, out))


@plannable(functools.partial(_request, _IFFT))
def ifft(
    x: Array, n: int | None = None, axis: int = -1, norm: str | None = None, *, out: Array = None
) -> Array:
    """The inverse of `fft` with the same `n`, `axis` and `norm`. `out` may be `x`."""
    if hasattr(x, TENSOR_MARK):
        return on_tensors().transform("ifft", x, n, axis, norm, out)
    return call(_request(_IFFT, x, n, axis, norm, out))
