"""The module that knows each kind of case.

Each has `PEERS`, `measure(case, place, working_set, peers)`, and `counted(case, xp)`, which gives a
call for the model to count, or None if the case runs no kernel of ours. Those of the array
functions also have `task(case, place, working_set)`.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from bench import blas, blas_case, exp, fft, fft_case, gemm, gemm_case, jobs, linalg

MODULES: dict[type, Any] = {
    gemm_case.Case: gemm,
    blas_case.Case: blas,
    exp.Case: exp,
    fft_case.Case: fft,
    linalg.Case: linalg,
    jobs.Case: jobs,
}


def interleaved(*groups: Iterable[Any]) -> Iterator[Any]:
    """One of each in turn, so that a run that is cut short has some of all."""
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*groups)))
