"""The module that knows each kind of case.

Each has `PEERS`, `measure(case, place, working_set, peers)`, and `counted(case, xp)`, which gives a
call for the model to count, or None if the case runs no kernel of ours.
"""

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
