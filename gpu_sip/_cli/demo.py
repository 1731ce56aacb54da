"""`gpu-sip demo`: the two products at the front of a MIMO equaliser, for one 5G carrier."""

import functools

import numpy as np

from gpu_sip._cli.accuracy import TOLERANCES, exact_op, random_complex, relative_error
from gpu_sip._cli.place import Place
from gpu_sip._core.dtypes import complex64
from gpu_sip._ops.gemm.api import cgemm_batched

_SYMBOLS, _ANTENNAS, _LAYERS = 14, 16, 4


def demo(place: Place, subcarriers: int) -> bool:
    generator = np.random.default_rng(0)
    channels = random_complex(generator, (subcarriers, _SYMBOLS, _ANTENNAS, _LAYERS), complex64)
    received = random_complex(generator, (subcarriers, _SYMBOLS, _ANTENNAS, 1), complex64)
    count = subcarriers * _SYMBOLS
    print(
        f"{subcarriers:,} subcarriers x {_SYMBOLS} symbols = {count:,} channels "
        f"of {_ANTENNAS}x{_LAYERS}, complex64\n"
    )

    h, y = place.xp.asarray(channels), place.xp.asarray(received)
    passed = True
    for name, right in (("Gram matrices  H^H H", h), ("matched filter H^H y", y)):
        result = cgemm_batched(h, right, trans_a="C")
        expected = exact_op(channels, "C") @ exact_op(place.to_host(right), "N")
        error = relative_error(place.to_host(result), expected)
        right_enough = error <= TOLERANCES[complex64]
        passed &= right_enough
        product = functools.partial(cgemm_batched, h, right, trans_a="C", out=result)
        seconds = place.seconds_per_call(product)
        print(
            f"{name}  {seconds * 1e3:8.3f} ms  {count / seconds / 1e6:8.1f} million/s  "
            f"error {error:.1e} against double precision  {'ok' if right_enough else 'WRONG'}"
        )
    return passed
