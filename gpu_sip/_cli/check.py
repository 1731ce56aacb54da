"""`gpu-sip check`: one call for each way in which a kernel can work, and the connector."""

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from gpu_sip._cli.accuracy import Outcome, exact_op, random_complex, relative_error
from gpu_sip._cli.check_blas import connector_outcomes
from gpu_sip._cli.check_exp import exp_outcomes
from gpu_sip._cli.check_fft import transform_outcomes
from gpu_sip._cli.check_linalg import linalg_outcomes
from gpu_sip._cli.place import Place
from gpu_sip._core.dtypes import COMPLEX, DType, name_of
from gpu_sip._ops.convert.api import astype
from gpu_sip._ops.gemm.api import cgemm_batched

_BATCH = 251
_ALPHA = 0.5 - 2j
_CASES = (  # m, n, k, trans_a, trans_b, beta, step between the items of a
    (2, 2, 2, "N", "N", 0, 1),
    (4, 1, 16, "C", "N", 0, 1),
    (7, 5, 3, "T", "C", 1j, -2),
    (17, 19, 23, "C", "T", 1, 1),
    (32, 32, 32, "N", "C", 0, 1),
)


def check(place: Place, lengths: range | None = None) -> bool:
    """With `lengths`, only the transforms, at each of those."""
    outcomes = transform_outcomes(place, lengths)
    if lengths is None:
        others = (
            _products(place),
            linalg_outcomes(place),
            exp_outcomes(place),
            connector_outcomes(place),
        )
        outcomes = itertools.chain(*others, outcomes)
    counts: Counter[bool] = Counter()
    for outcome in outcomes:
        counts[outcome.passed] += 1
        label, dtype, error, _ = outcome
        verdict = "ok" if outcome.passed else "WRONG"
        print(f"{name_of(dtype):<11}{label:<27} error {error:.1e}  {verdict}", flush=True)
    print(f"{counts[True]} passed, {counts[False]} failed")
    return not counts[False]


def _products(place: Place) -> Iterator[Outcome]:
    for dtype, case in itertools.product(COMPLEX, _CASES):
        yield Outcome(
            "cgemm_batched {}x{}x{} {}{}".format(*case), dtype, _error(place, dtype, *case)
        )


def _error(
    place: Place,
    dtype: DType,
    m: int,
    n: int,
    k: int,
    trans_a: str,
    trans_b: str,
    beta: complex,
    step: int,
) -> float:
    generator = np.random.default_rng(0)
    a_shape, b_shape = (m, k) if trans_a == "N" else (k, m), (k, n) if trans_b == "N" else (n, k)
    a = random_complex(generator, (_BATCH * abs(step), *a_shape), dtype)
    b = random_complex(generator, (_BATCH, *b_shape), dtype)
    c = random_complex(generator, (_BATCH, m, n), dtype)
    expected = _ALPHA * exact_op(a[::step], trans_a) @ exact_op(b, trans_b) + beta * exact_op(
        c, "N"
    )

    a, b, c = (astype(place.xp.asarray(exact_op(x, "N")), dtype) for x in (a, b, c))
    cgemm_batched(a[::step], b, trans_a=trans_a, trans_b=trans_b, alpha=_ALPHA, beta=beta, out=c)
    return relative_error(place.to_host(c), expected)
