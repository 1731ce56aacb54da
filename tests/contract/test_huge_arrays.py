"""Offsets and indices beyond 31 bits. Only the ends of each array are filled and checked."""

import contextlib
import math
import mmap

import numpy as np
import pytest

import gpu_sip
from gpu_sip import blas
from tests import virtual_gpu
from tests.places import Gpu
from tests.reference import C32, assert_product, normal

pytestmark = pytest.mark.xdist_group("huge")  # a GPU has room for few of these at once

ENDS = (slice(None, 3), slice(-3, None))


def huge(place, *shape, dtype=C32):
    """About 8 GiB. Only a real GPU gives it that much memory."""
    if place.route == "kernel":
        return place.xp.empty(shape, dtype)
    no_reserve = mmap.MAP_PRIVATE | 0x4000
    return np.ndarray(
        shape, dtype, mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize, no_reserve)
    )


def fill(place, target, values):
    target.view(np.uint32)[...] = place.xp.asarray(values.view(np.uint32))


def end_blocks_only():
    return virtual_gpu.only_end_blocks(2) if virtual_gpu.installed() else contextlib.nullcontext()


def test_strides_beyond_32_bits(place):
    far_apart = huge(place, 3, 2**30 + 16)[:, :16]
    a = normal((3, 16), C32)
    fill(place, far_apart, a)
    matrices = far_apart.reshape(3, 4, 4)
    gpu_sip.cgemm_batched(matrices, matrices[::-1], out=matrices)
    result = place.get(gpu_sip.astype(matrices, C32))
    assert_product(result, a.reshape(3, 4, 4), a.reshape(3, 4, 4)[::-1])


@pytest.mark.gpu
@pytest.mark.parametrize(("batch", "size"), [(2**31 + 5, 1), (2**31 - 1, 1), (2**23 + 5, 16)])
def test_dense_batch_beyond_31_bits(batch, size):
    place = Gpu()
    x, a = huge(place, batch, size, size), normal((3, size, size), C32)
    for end in ENDS:
        fill(place, x[end], a)
    with end_blocks_only():
        gpu_sip.cgemm_batched(x, x, out=x)
    for end in ENDS:
        assert_product(place.get(x[end]), a, a)


@pytest.mark.gpu
def test_broadcast_result_beyond_31_bits():
    place = Gpu()
    a, b = normal((2**16 + 3, 1, 1, 1), C32, 1), normal((2**15 + 1, 1, 1), C32, 2)
    with end_blocks_only():
        result = gpu_sip.cgemm_batched(*place.put(a, b))
    assert_product(place.get(result[-1, -3:]), a[-1], b[-3:])


@pytest.mark.gpu
def test_astype_beyond_31_bits():
    place = Gpu()
    x = normal((2**15 + 1,), C32)
    with end_blocks_only():
        result = gpu_sip.astype(place.put(np.broadcast_to(x, (2**16 + 3, len(x)))), C32)
    assert place.get(result[-1, -3:]).tobytes() == x[-3:].tobytes()


@pytest.mark.gpu
@pytest.mark.parametrize("size", [2**31 - 1, 2**32 + 5])
def test_exp_beyond_31_bits(size):
    place = Gpu()
    x = huge(place, size, dtype="e")
    for end in ENDS:
        x[end] = place.put(np.array([1, 2, 3], "e"))
    with end_blocks_only():
        gpu_sip.exp(x, base=2, out=x)
    assert [place.get(x[end]).tolist() for end in ENDS] == [[2, 4, 8]] * 2


@pytest.mark.gpu
def test_fft_beyond_31_bits():
    place = Gpu()
    out = huge(place, 2**31 + 5, 1, dtype="f")
    x = place.put(np.broadcast_to(np.array([3 + 1j], "F"), out.shape))
    with end_blocks_only():
        gpu_sip.irfft(x, 1, out=out)
    assert [place.get(out[end]).tolist() for end in ENDS] == [[[3]] * 3] * 2


def test_fft_with_strides_beyond_32_bits(place):
    x = huge(place, 3, 2**30 + 16, dtype="f")[:, :2]
    x[...] = place.put(np.array([[1, 2], [0, 0], [0, 0]], "f"))
    assert place.get(gpu_sip.rfft(x[::-1], 4, axis=0)).tolist() == [[1, 2], [-1, -2], [1, 2]]


@pytest.mark.parametrize(("n", "step"), [(2, 2**31 + 5), (3, 2**30 + 5)])
def test_level_1_with_increments_beyond_31_bits(place, n, step):
    x, values = huge(place, (n - 1) * step + 1, dtype="f"), np.array([3, 4, 12][:n], "f")
    y = place.put(values)
    blas.copy(None, n, y, 1, x, step)
    blas.scal(None, n, 2, x, step)
    blas.axpy(None, n, -1, y, 1, x, step)
    assert place.get(x[-1:]) == values[-1]
    assert blas.nrm2(None, n, x, step) == np.linalg.norm(values)
    assert blas.dot(None, n, x, -step, y, 1) == values[::-1] @ values


@pytest.mark.parametrize("batch", [2, 257])
def test_batch_strides_beyond_31_bits(place, batch):
    stride = 2**31 // (batch - 1) + 4
    x, one = huge(place, (batch - 1) * stride + 2, dtype="f"), place.put(np.ones(1, "f"))
    values = place.put(np.arange(batch, dtype="f"))
    blas.copy(None, batch, values, 1, x, stride)
    blas.gemv_batched_strided(
        None, "N", 1, 1, 2, x, 1, stride, one, 1, 0, 0, x[1:], 1, stride, batch
    )
    assert place.get(x[-2:]).tolist() == [batch - 1, 2 * (batch - 1)]


def test_a_leading_dimension_that_spans_31_bits(place):
    ld = 2**30 + 5
    a, x, y = (
        huge(place, 2 * ld + 1, dtype="f"),
        *place.put(np.arange(3, dtype="f"), np.zeros(1, "f")),
    )
    blas.copy(None, 3, x, 1, a, ld)
    blas.gemm(None, "N", "N", 1, 1, 3, 1, a, ld, x, 3, 0, y, 1)
    assert place.get(y) == 5


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("trans", "NC")
def test_vectors_that_span_31_bits_of_parts(place, trans, sign):
    step, values = 2**29 + 2, np.array([1j, 2, 3j], "F")
    memory = huge(place, 2 * step + 2, dtype="F")
    a, x = place.put(np.diag(values), values)
    blas.copy(None, 3, x, 1, memory, sign * step)
    assert blas.dot(None, 3, x, 1, memory, sign * step) == 14
    assert blas.dot(None, 3, memory, sign * step, x, 1) == 14
    blas.axpy(None, 3, -0.5, memory, sign * step, x, 1)
    assert (place.get(x) == values / 2).all()
    blas.gemv(None, trans, 3, 3, 1, a, 3, memory, sign * step, 0, memory[1:], sign * step)
    blas.copy(None, 3, memory[1:], sign * step, x, 1)
    assert (place.get(x) == values * (values if trans == "N" else values.conj())).all()
