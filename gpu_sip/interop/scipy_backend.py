"""`gpu_sip.scipy_fft`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_sip._core.dtypes import computed_in, widened
from gpu_sip._core.operands import Array
from gpu_sip._ops.fft.api import fft, ifft, irfft, rfft

_SERVED: dict[str, Callable[..., Array]] = {f.__name__: f for f in (rfft, irfft, fft, ifft)}


class ScipyBackend:
    """For `scipy.fft.set_backend`. It serves rfft, irfft, fft and ifft, and declines the rest."""

    __ua_domain__ = "numpy.scipy.fft"

    def __ua_function__(self, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if method.__name__ not in _SERVED:
            return NotImplemented
        return _serve(_SERVED[method.__name__], *args, **kwargs)

    def __repr__(self) -> str:
        return "gpu_sip.scipy_fft"


def _serve(
    transform: Callable[..., Array],
    x: Any,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: object = None,
) -> Any:
    """With the parameters of `scipy.fft.rfft`. `overwrite_x` only permits, and is not needed."""
    import scipy.fft

    if plan is not None or not _is_ours(x):
        return NotImplemented
    threads = scipy.fft.get_workers() if workers is None else workers
    # Our host route is SciPy's, which must not come back here.
    with scipy.fft.set_backend("scipy", only=True), scipy.fft.set_workers(threads):
        return transform(x, n, axis, norm)


def _is_ours(x: Any) -> bool:
    """SciPy also takes long doubles, swapped bytes, masked arrays and anything like an array."""
    if not hasattr(x, "__dlpack__") or isinstance(x, np.ma.MaskedArray):
        return False
    try:
        if isinstance(x, np.ndarray):
            computed_in("x", widened(x.dtype))
    except TypeError:
        return False
    return True


scipy_fft = ScipyBackend()
