"""GEMV and GEMM, in each form and on each route."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_sip import blas
from tests.contract.blas.cases import ROUTES, Route, gemm, gemv, normal
from tests.contract.blas.netlib import Call, check
from tests.places import Host

NAN, INF = np.nan, np.inf
FEW = [route for route in ROUTES.values() if route.batch < 10]
MANY = [route for route in ROUTES.values() if route.batch > 10]
EVEN = [route._replace(shuffled=False) for route in ROUTES.values() if route.shuffled]


def test_gemm(place, dtype, route):
    check(place, **gemm(route, dtype, 5, 3, 4, "CT", pads=(1, 0, 3), gap=2, offset=1))


def test_gemv(place, dtype, route):
    check(place, **gemv(route, dtype, 5, 3, "c", pad=1, incx=-2, incy=3, gap=1))


@pytest.mark.parametrize("route", FEW, ids=str)
def test_every_op_and_increment(place, route):
    for ops in itertools.product("NtC", "nTc"):
        check(place, **gemm(route, np.complex64, 4, 3, 5, "".join(ops), pads=(1, 2, 3)))
    for trans, incx, incy in itertools.product("NTC", (1, 2, -1), (1, 3, -2)):
        check(place, **gemv(route, np.complex64, 4, 3, trans, incx=incx, incy=incy))


@pytest.mark.parametrize("route", MANY, ids=str)
@pytest.mark.parametrize("size", [32, 33])
def test_both_sides_of_the_kernels_largest_size(place, route, size):
    check(place, **gemv(route, np.float32, size, size, beta=0))


def common(routes, sizes):
    factors = st.sampled_from([0, 1, 0.5 - 1j, -2 + 0.25j])
    return {
        "route": st.sampled_from(routes),
        "dtype": st.sampled_from("fdFD"),
        "m": sizes,
        "n": sizes,
        "alpha": st.just(1.5j - 1) | factors,
        "beta": factors,
        "gap": st.sampled_from([0, 0, 1, 4]),
        "offset": st.integers(0, 3),
    }


def gemms(routes, sizes):
    return st.fixed_dictionaries(
        common(routes, sizes)
        | {
            "k": sizes,
            "ops": st.text("NTC", min_size=2, max_size=2),
            "pads": st.tuples(*[st.sampled_from([0, 0, 1, 4])] * 3),
            "shared": st.sampled_from(["", "", "A", "B", "AB"]),
        }
    ).map(lambda case: gemm(**case))


def gemvs(routes, sizes):
    increments = st.sampled_from([1, 1, 2, -1, -3])
    return st.fixed_dictionaries(
        common(routes, sizes)
        | {
            "trans": st.sampled_from("NTC"),
            "pad": st.sampled_from([0, 0, 1, 4]),
            "incx": increments,
            "incy": increments,
            "shared": st.sampled_from(["", "", "A", "x", "Ax"]),
        }
    ).map(lambda case: gemv(**case))


@pytest.mark.parametrize("products", [gemms, gemvs])
@settings(max_examples=250)
@given(data=st.data())
def test_few_items_against_the_reference(place, products, data):
    routes = [*FEW, EVEN[0], Route("_batched_strided", 9), Route("_batched", 1)]
    check(place, **data.draw(products(routes, st.integers(0, 5) | st.integers(1, 40))))


@pytest.mark.parametrize("products", [gemms, gemvs])
@settings(max_examples=20)
@given(data=st.data())
def test_many_items_against_the_reference(place, products, data):
    check(place, **data.draw(products([*MANY, EVEN[1]], st.integers(1, 12))))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
class TestNetlibEdges:
    def test_beta_zero_does_not_read_the_output(self, place, dtype, route):
        check(place, **gemm(route, dtype, 2, 2, 1, beta=0, fills=(1, 1, NAN)))
        check(place, **gemv(route, dtype, 2, 3, "C", beta=0, incy=-2, fills=(1, 1, NAN)))

    @pytest.mark.parametrize("beta", [0, 1, 2 - 1j])
    def test_alpha_zero_does_not_read_the_inputs(self, place, dtype, route, beta):
        fills = (NAN, NAN, None if beta else NAN)
        check(place, **gemm(route, dtype, 2, 3, 4, alpha=0, beta=beta, pads=(0, 0, 1), fills=fills))
        for incy in (1, -2):
            check(place, **gemv(route, dtype, 2, 3, alpha=0, beta=beta, incy=incy, fills=fills))

    @pytest.mark.parametrize("beta", [0, 1, 2 - 1j])
    def test_no_depth_scales_c(self, place, dtype, route, beta):
        fills = (None, None, None if beta else NAN)
        check(place, **gemm(route, dtype, 1, 5, 0, alpha=NAN, beta=beta, fills=fills))
        check(place, **gemm(route, dtype, 1, 1, 0, beta=beta, fills=fills))

    def test_nothing_to_add_and_beta_one_leave_an_infinity(self, place, dtype, route):
        check(place, **gemm(route, dtype, 2, 2, 2, alpha=0, beta=1, fills=(1, 1, INF)))

    @pytest.mark.parametrize(("m", "n"), [(0, 3), (3, 0)])
    def test_an_empty_product_writes_nothing(self, place, dtype, route, m, n):
        check(place, **gemm(route, dtype, m, n, 2))
        for trans in "NT":
            check(place, **gemv(route, dtype, m, n, trans, beta=0))

    def test_nan_times_zero_is_nan(self, place, dtype, route):
        check(place, **gemm(route, dtype, 2, 2, 1, beta=0, fills=(NAN, 0, 1)))
        check(place, **gemv(route, dtype, 2, 3, "C", beta=0, incy=-2, fills=(NAN, 0, 1)))


def test_a_factor_that_rounds_to_zero_is_zero(place, route):
    def with_tiny(name):
        return lambda call: call(**{name: 1e-60})

    check(place, run=with_tiny("beta"), **gemm(route, "f", 2, 2, 1, beta=0, fills=(1, 1, NAN)))
    check(place, run=with_tiny("alpha"), **gemm(route, "f", 2, 3, 1, alpha=0, fills=(NAN, 1, 1)))


@pytest.mark.parametrize("suffix", ["_batched", "_batched_strided"])
def test_an_empty_batch(place, suffix):
    check(place, **gemm(Route(suffix, 0), "f", 2, 2, 2))
    check(place, **gemv(Route(suffix, 2), "f", 2, 2) | {"batch_size": 0})


def test_incx_is_not_incy(place, route):
    a, x = place.put(np.eye(2), np.array([1.0, 2.0]))
    y = place.put(np.full((route.batch, 4), 9.0))
    blas.gemv_batched(None, "N", 2, 2, 1, [a] * len(y), 2, [x] * len(y), 1, 0, list(y), 2, len(y))
    assert place.get(y).tolist() == [[1, 9, 2, 9]] * len(y)


def test_no_tf32(place, route, monkeypatch):
    monkeypatch.setenv("CUPY_TF32", "1")
    arguments = gemm(route, "f", 4, 4, 1, alpha=1, beta=0, fills=(1024.5, 1, NAN))
    check(place, **arguments)


@pytest.mark.parametrize("batch", [65535, 65536, 65537])
@pytest.mark.parametrize("k", [1, 33])
def test_batches_around_a_16_bit_grid(place, batch, k):
    values = np.arange(batch * k, dtype=np.float32).reshape(batch, k) % 1021
    a, x, y = place.put(values, np.ones((batch, k), np.float32), np.empty(batch, np.float32))
    blas.gemv_batched_strided(None, "N", 1, k, 1, a, 1, k, x, 1, k, 0, y, 1, 1, batch)
    assert (place.get(y) == values.sum(1)).all()


@pytest.mark.parametrize("batch", [5, MANY[0].batch])
@pytest.mark.parametrize("stride_a", [0, 6])
def test_vectors_interleaved_across_the_batch(place, dtype, batch, stride_a):
    sizes = {"trans": "C", "m": 3, "n": 2, "lda": 3, "alpha": 2, "beta": 1, "batch_size": batch}
    a = {"A": normal(6 * batch, dtype), "stride_a": stride_a}
    x = {"x": normal(3 * batch, dtype, 1), "incx": batch, "stride_x": 1}
    y = {"y": normal(2 * batch, dtype, 2), "incy": batch, "stride_y": 1}
    check(place, "gemv_batched_strided", **sizes, **a, **x, **y)


class TestSequences:
    def test_separate_allocations(self, place, dtype):
        arguments = gemm(Route("_batched", 5), dtype, 3, 4, 2)
        check(place, **arguments | {key: [x.copy() for x in arguments[key]] for key in "ABC"})

    @pytest.mark.parametrize("route", EVEN, ids=str)
    @pytest.mark.parametrize("backwards", ["A", "C", "ABC"])
    def test_descending_addresses(self, place, route, backwards):
        arguments = gemm(route, "F", 2, 2, 2)
        check(place, **arguments | {key: arguments[key][::-1] for key in backwards})

    @pytest.mark.parametrize("route", [FEW[-1], MANY[-1]], ids=str)
    @pytest.mark.parametrize(("offset", "gap"), [(0, 0), (1, 0), (0, 1), (2, 2)])
    def test_any_alignment(self, place, route, offset, gap):
        check(place, **gemm(route, "f", 4, 4, 4, offset=offset, gap=gap))

    def test_items_beyond_the_batch_are_ignored(self, place):
        arguments = gemm(ROUTES["few listed"], "d", 2, 2, 2) | {"batch_size": 3}
        check(place, run=lambda call: call(A=[*call.arguments["A"][:3], None]), **arguments)

    def test_a_tuple_or_an_array_of_items(self, place):
        values = normal((5, 2, 2), "d")
        a, c = place.put(values, np.empty_like(values))
        blas.gemm_batched(None, "N", "N", 2, 2, 2, 1, a, 2, tuple(a), 2, 0, c, 2, 5)
        assert place.get(c) == pytest.approx(values @ values, abs=1e-14)


def test_lists_are_host_arrays():
    y = np.zeros((2, 2))
    blas.gemv(None, "N", 2, 2, 1, [1.0, 2.0, 3.0, 4.0], 2, [1.0, 1.0], 1, 0, y, 1)
    blas.axpy(None, 2, 1, 0.5, 0, y[1], 1)
    assert y.tolist() == [[4, 6], [0.5, 0.5]]
    blas.gemv_batched(None, "N", 2, 1, 1, [[1.0, 2.0], [3.0, 4.0]], 2, [[2.0]] * 2, 1, 0, y, 1, 2)
    assert y.tolist() == [[2, 4], [6, 8]]


@pytest.mark.parametrize("pad", [0, 3])
def test_large_host_calls_copy_nothing(dtype, pad):
    for arguments in [
        gemm(ROUTES["single"], dtype, 200, 200, 200, "CT", pads=(pad,) * 3),
        gemm(ROUTES["few strided"], dtype, 200, 200, 200, "TC", pads=(pad,) * 3),
        gemv(ROUTES["few listed"], dtype, 200, 200, "C", pad=pad, incx=-1),
    ]:
        call = Call(Host(), arguments.pop("name"), arguments)
        call()
        tracemalloc.start()
        call()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 200 * 200
