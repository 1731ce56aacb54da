"""The part of `gpu-sip check` for `matmul` and `solve`: one call on each route."""

from collections.abc import Iterator

import numpy as np

from gpu_sip._cli.accuracy import Outcome, random_complex, relative_error
from gpu_sip._cli.place import Place
from gpu_sip._core.dtypes import complex128
from gpu_sip._core.operands import Array
from gpu_sip._ops.gemm.api import matmul
from gpu_sip._ops.solve.api import solve

_PRODUCTS = (  # label, dtype, batch, m, n, k
    ("small", "f2", 257, 3, 5, 7),
    ("small", "f4", 257, 3, 5, 7),
    ("skinny", "c8", 5, 4, 258, 19),
    ("large", "f2", 2, 40, 35, 19),
    ("large", "f8", 2, 40, 35, 19),
)


def linalg_outcomes(place: Place) -> Iterator[Outcome]:
    for label, dtype, batch, m, n, k in _PRODUCTS:
        a, b, bias = (_normal(shape, dtype) for shape in ((batch, m, k), (batch, k, n), (n,)))
        expected, activation = a.astype(complex128) @ b + bias, None
        if a.dtype.kind == "f":
            expected, activation = abs(expected), "abs"
        a, b, bias = map(place.xp.asarray, (a, b, bias))
        result = place.to_host(matmul(a, b, bias=bias, activation=activation))
        yield Outcome(f"matmul, {label}", result.dtype, relative_error(result, expected))

    for assume_a, dtype, n in (
        ("gen", "f4", 4),
        ("gen", "c16", 11),
        ("pos", "c8", 4),
        ("pos", "f8", 11),
    ):
        a, b = _normal((37, n, n), dtype), _normal((37, n, 2), dtype)
        a = a + a.conj().swapaxes(1, 2) + 8 * n * np.eye(n, dtype=dtype)
        a = a[:, ::-1].copy() if assume_a == "gen" else a  # which then needs pivoting
        result = place.to_host(solve(*map(place.xp.asarray, (a, b)), assume_a=assume_a))
        error = relative_error(result, np.linalg.solve(a.astype(complex128), b))
        yield Outcome(f"solve {assume_a} {n}x{n}", result.dtype, error)


def _normal(shape: tuple[int, ...], dtype: str) -> Array:
    values = random_complex(np.random.default_rng(shape), shape, complex128)
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)
