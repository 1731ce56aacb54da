"""The part of `gpu-sip check` for the transforms."""

from collections.abc import Iterable, Iterator

import numpy as np

import gpu_sip
from gpu_sip._cli.accuracy import Outcome, l2_error, random_complex, transform_tolerance
from gpu_sip._cli.place import Place
from gpu_sip._core.dtypes import DType, complex64, complex128
from gpu_sip._ops.fft.problem import Kind

_BATCH = 3
_QUICK = (  # one length for each way in which the kernel can work
    *((Kind.RFFT, n) for n in (16, 400, 1001, 1009, 65536)),
    *((Kind.IRFFT, n) for n in (400, 59049)),
    (Kind.FFT, 1024),
    (Kind.IFFT, 16411),
)


def transform_outcomes(place: Place, lengths: Iterable[int] | None) -> Iterator[Outcome]:
    """All four transforms at each of `lengths`, or else a few of them."""
    cases = _QUICK if lengths is None else ((kind, n) for n in lengths for kind in Kind)
    for kind, n in cases:
        for dtype in (complex64, complex128):
            yield _outcome(place, kind, n, dtype)


def _outcome(place: Place, kind: Kind, n: int, dtype: DType) -> Outcome:
    x = random_complex(np.random.default_rng(n), (_BATCH, kind.inputs(n)), dtype)
    x = x.real.copy() if kind is Kind.RFFT else x
    result = getattr(gpu_sip, kind.value)(place.xp.asarray(x), n)
    expected = getattr(np.fft, kind.value)(x.astype(np.result_type(x, np.longdouble)), n)
    error = l2_error(place.to_host(result), expected)
    return Outcome(f"{kind.value} {n}", x.dtype, error, transform_tolerance(n, dtype))
