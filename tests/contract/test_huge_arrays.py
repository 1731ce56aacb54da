"""Offsets and indices beyond 31 bits. Only the ends of each array are filled and checked."""

import contextlib
import math
import mmap

import numpy as np
import pytest

import gpu_sip
from tests import virtual_gpu
from tests.places import Gpu
from tests.reference import C32, assert_product, normal

ENDS = (slice(None, 3), slice(-3, None))


def huge(place, *shape):
    """complex32 in about 8 GiB. Only a real GPU gives it that much memory."""
    if place.route == "kernel":
        return place.xp.empty(shape, C32)
    no_reserve = mmap.MAP_PRIVATE | 0x4000
    return np.ndarray(shape, C32, mmap.mmap(-1, math.prod(shape) * 4, no_reserve))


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
