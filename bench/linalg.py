"""Measures matmul and solve, and their peers, on one case."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import gpu_sip
from bench import harness
from gpu_sip._cli.accuracy import l2_error
from gpu_sip._cli.place import Place
from gpu_sip._core.operands import Array

DTYPES = ("float16", "float32", "float64", "complex64", "complex128")
_PERIOD = 5  # the batch repeats after this many items, so that a few exact ones check it all


class Case(NamedTuple):
    """`form` is "matmul", "fused" (with a bias and, if real, relu), or solve's "gen" or "pos".

    For solve, m is k, and n counts the right-hand sides.
    """

    form: str
    dtype_name: str
    m: int
    n: int
    k: int

    @property
    def solves(self) -> bool:
        return self.form in ("gen", "pos")

    @property
    def is_large(self) -> bool:
        return min(self.m, self.n, self.k) > 32

    def arrays(self, xp: Any, working_set: int) -> tuple[Array, Array, dict[str, Any], Array]:
        """a, b, the options, and the first period of the exact result."""
        dtype, generator = np.dtype(self.dtype_name), np.random.default_rng(0)
        period = 1 if self.is_large else _PERIOD

        def normal(*shape: int) -> Array:
            re, im = generator.standard_normal((2, *shape), np.float32)
            return (re + 1j * im if dtype.kind == "c" else re).astype(dtype)

        a, b, bias = normal(period, self.m, self.k), normal(period, self.k, self.n), normal(self.n)
        options: dict[str, Any] = {}
        if self.solves:
            a = (a @ a.conj().swapaxes(1, 2) + self.m * np.eye(self.m)).astype(dtype)
            options = {"assume_a": self.form}
        elif self.form == "fused":
            options = {
                "bias": xp.asarray(bias),
                "activation": None if dtype.kind == "c" else "relu",
            }
        wide = [x.astype(np.result_type(x, float)) for x in (a, b, bias)]
        exact = self.by_library(np, *wide)()
        repeats = max(1, working_set // (a.nbytes + b.nbytes + exact.size * dtype.itemsize))
        a, b = (xp.tile(xp.asarray(x), (1 if self.is_large else repeats, 1, 1)) for x in (a, b))
        return a, b, options, xp.asarray(exact)

    def by_library(self, library: Any, a: Array, b: Array, bias: Array) -> Callable[[], Array]:
        """As a user of NumPy, CuPy or PyTorch would write it."""
        if self.solves:
            return lambda: library.linalg.solve(a, b)
        if self.form == "matmul":
            return lambda: a @ b
        if "complex" in self.dtype_name:
            return lambda: a @ b + bias
        return lambda: (a @ b + bias).clip(0, None)

    def __str__(self) -> str:
        if self.solves:
            return f"solve {self.form} {self.dtype_name} {self.m}x{self.m}, r={self.n}"
        return f"{self.form} {self.dtype_name} {self.m}x{self.n}x{self.k}"


def matmul_cases(dtype_name: str, working_set: int) -> Iterator[Case]:
    side = min(4096, math.isqrt(working_set // 32))
    shapes = [(4, 4, 4), (16, 16, 16), (100, 100, 100), (side, side, side)]
    if "complex" in dtype_name:
        shapes += [(4, 1024, 80), (8, 1024, 80), (16, 1000, 128)]
    for form, shape in itertools.product(("matmul", "fused"), shapes):
        yield Case(form, dtype_name, *shape)


def solve_cases(dtype_name: str) -> Iterator[Case]:
    sizes = [*((n, 1) for n in (2, 4, 7, 8, 16, 32)), (4, 4), (16, 16)]
    for form, (n, r) in itertools.product(("gen", "pos"), sizes if dtype_name != "float16" else ()):
        yield Case(form, dtype_name, n, r, n)


def _array_library(case: Case, place: Place, a: Array, b: Array, bias: Array) -> harness.Run | None:
    """NumPy has no BLAS in float16, and takes minutes."""
    too_slow = case.dtype_name == "float16" and case.is_large and not place.is_gpu
    return None if too_slow else case.by_library(place.xp, a, b, bias)


def _torch(case: Case, place: Place, a: Array, b: Array, bias: Array) -> harness.Run | None:
    if (torch := harness.installed("torch")) is None:
        return None
    return case.by_library(torch, *(x if x is None else harness.to_torch(x) for x in (a, b, bias)))


PEERS = {"eager": _array_library, "torch.eager": _torch}


def _goals(case: Case, place: Place) -> dict[str, float]:
    if not place.is_gpu:
        return {"eager": 0.9}
    if case.solves:
        return {"torch.eager": 3.0} if case.m <= 16 else {}
    return dict.fromkeys(PEERS, 0.98) if case.is_large else {harness.COPY: 0.85}


def _function(case: Case) -> Callable[..., Array]:
    return gpu_sip.solve if case.solves else gpu_sip.matmul


def task(case: Case, place: Place, working_set: int) -> harness.Task:
    a, b, options, expected = case.arrays(place.xp, working_set)
    new_out = functools.partial(place.xp.full, (len(a), case.m, case.n), np.nan, a.dtype)

    def error_of(result: Array) -> float:
        return l2_error(harness.from_torch(result, place).reshape(-1, *expected.shape), expected)

    tolerance = float(np.finfo(a.dtype).eps) * (2 if a.itemsize == 2 else 8 + math.sqrt(case.k))
    nbytes = a.nbytes + b.nbytes + len(a) * case.m * case.n * a.itemsize
    return harness.Task(_function(case), (a, b), options, new_out, error_of, tolerance, nbytes)


def measure(case: Case, place: Place, working_set: int, peers: Sequence[str]) -> dict[str, Any]:
    ours = task(case, place, working_set)
    a, b = ours.inputs
    setups = {
        name: functools.partial(PEERS[name], case, place, a, b, ours.options.get("bias"))
        for name in peers
        if name in PEERS
    }
    return {
        "operation": "solve" if case.solves else "matmul",
        "case": str(case),
        "group": f"{case.form}, {case.dtype_name}",
        "batch": len(a),
        "goals": _goals(case, place),
        "bytes": ours.nbytes,
        "contenders": ours.race(place, setups),
    }


def counted(case: Case, xp: Any) -> harness.Counted | None:
    if case.is_large:
        return None
    a, b, options, _ = case.arrays(xp, 4 * harness.COUNTED_BYTES)
    out = xp.empty((len(a), case.m, case.n), a.dtype)
    run = functools.partial(_function(case), a, b, **options, out=out)
    # The skinny kernel streams b, with eight of its rows in flight.
    in_flight = b.nbytes * 8 // case.k if case.n > 32 else a.nbytes + b.nbytes
    return harness.Counted(run, a.nbytes + b.nbytes + out.nbytes, in_flight)
