"""A stand-in for the one-dimensional functions of cupy.fft, computed by SciPy."""

import scipy.fft

from .errors import Fault


def stand_in(name):
    import cupy

    def transform(x, n, norm):
        if x.dtype.char not in "fdFD":
            raise Fault(f"cuFFT has no transform of {x.dtype}")

        values = x.get()
        if name == "irfft" and values.imag[..., : n // 2 + 1 : n if n % 2 else n // 2].any():
            raise Fault("cuFFT's C2R needs the imaginary parts of its real bins to be zero")
        return cupy.asarray(getattr(scipy.fft, name)(values, n, norm=norm))

    return transform
