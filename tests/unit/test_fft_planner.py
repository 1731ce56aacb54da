"""Every length has a plan within the limits of every architecture."""

import functools
import itertools
import math

import numpy as np
import pytest

from gpu_sip._ops.fft import tables
from gpu_sip._ops.fft.factors import MAX_LENGTH, choose_scheme, points_of, radices
from gpu_sip._ops.fft.problem import Kind
from gpu_sip._ops.fft.tile import Shape, choose_tile, lines_and_threads
from tests.virtual_gpu.devices import MODELS

SHARED_BYTES = sorted({model.shared_opt_in for model in MODELS.values()})


@functools.cache
def assert_a_block_fits(points, point_bytes, shared_bytes):
    stages = radices(points, point_bytes)
    assert math.prod(stages) == points
    assert max(stages) * point_bytes <= 256
    for across in (False, True):
        lines, threads = lines_and_threads(Shape(stages, point_bytes, shared_bytes, across, across))
        assert 0 < lines * points * point_bytes <= shared_bytes
        assert threads in range(32, 513, 32)


@pytest.mark.parametrize("point_bytes", [8, 16])
@pytest.mark.parametrize("kind", [Kind.RFFT, Kind.IRFFT, Kind.FFT])
@pytest.mark.parametrize("shared_bytes", SHARED_BYTES)
def test_every_length(shared_bytes, kind, point_bytes):
    schemes = set()
    for n in range(1, MAX_LENGTH + 1):
        scheme = choose_scheme(kind, n, kind.inputs(n), point_bytes, shared_bytes)
        if scheme.bluestein:
            assert 0 <= math.prod(scheme.lengths) - (kind.inputs(n) + kind.outputs(n) - 1) < n
        else:
            assert math.prod(scheme.lengths) == n
        schemes.add(scheme)
    for lengths, bluestein in schemes:
        real = None if bluestein else {Kind.RFFT: 0, Kind.IRFFT: len(lengths) - 1}.get(kind)
        for position, length in enumerate(lengths):
            points = points_of(kind, length) if position == real else length
            assert_a_block_fits(points, point_bytes, shared_bytes)


def test_the_passes_of_float32_rfft_on_sm_90():
    for n in range(1, MAX_LENGTH + 1):
        passes = choose_scheme(Kind.RFFT, n, n, 8, MODELS[90].shared_opt_in).passes
        smooth = pow(30030, 18, n) == 0
        one_block = n <= 4096 or (smooth and n <= (16384 if n % 2 else 32768))
        assert passes <= (1 if one_block else 2 if smooth else 3), n


@pytest.mark.parametrize("points", [1, 2, 33, 4096, 7168, 7280])
def test_padding_fits_and_no_two_points_share_a_slot(points):
    for across, convolves in itertools.product((False, True), repeat=2):
        tile = choose_tile(Shape(radices(points, 8), 8, 65536, across, across, convolves))
        slots = np.indices((*tile.shape.radices, tile.lines)).T @ tile.strides
        assert len(np.unique(slots)) == slots.size
        assert 8 * slots.max() < tile.shared_bytes <= 65536


@pytest.mark.parametrize("n", [1, 7, 1000, 524_287])
def test_roots_are_within_an_ulp_or_so(n):
    k = np.arange(n)
    turn = 8 * np.arctan(np.longdouble(1))
    assert abs(tables.roots(k, n) - np.exp(-1j * turn * k / n)).max() < 2.3e-16
