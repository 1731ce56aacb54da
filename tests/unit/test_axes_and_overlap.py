"""The index arithmetic under every kernel, against brute force."""

import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_sip._core.axes import collapse
from gpu_sip._core.operands import HOST, Layout
from gpu_sip._core.overlap import overlaps, overlaps_itself, phantom
from gpu_sip._cuda.templates import reciprocal

SHAPES = st.lists(st.integers(1, 4), max_size=4).map(tuple)


def strides_for(shape):
    return st.tuples(*[st.sampled_from([-12, -4, 0, 2, 4, 8, 12, 16, 20, 24, 48])] * len(shape))


LAYOUTS = SHAPES.flatmap(
    lambda shape: strides_for(shape).map(lambda each: Layout(shape, each, np.dtype("f4"), HOST))
)


def offsets(shape, strides):
    return [int(np.dot(index, strides)) for index in itertools.product(*map(range, shape))]


def bytes_of(layout, start=0):
    return [start + at + byte for at in offsets(layout.shape, layout.strides) for byte in range(4)]


@settings(max_examples=300)
@given(SHAPES.flatmap(lambda x: st.tuples(st.just(x), strides_for(x), strides_for(x))))
def test_collapse_pairs_the_same_elements(arguments):
    shape, *strides = arguments
    axes = collapse(shape, strides)
    before = zip(*(offsets(shape, each) for each in strides), strict=True)
    after = zip(*(offsets(axes.extents, each) for each in axes.strides), strict=True)
    assert sorted(before) == sorted(after)


def test_collapse_merges_dense_axes_in_any_order():
    axes = collapse((3, 1, 5, 2), [(8, 999, 24, 4), (16, 0, 48, 8)])
    assert (axes.extents, axes.strides) == ((30,), ((4,), (8,)))


@settings(max_examples=300)
@given(LAYOUTS)
def test_self_overlap_and_span_are_exact(layout):
    touched = bytes_of(layout)
    assert overlaps_itself(layout) == (len(set(touched)) < len(touched))
    assert layout.span == (min(touched), max(touched) + 1)


@settings(max_examples=300)
@given(LAYOUTS, LAYOUTS, st.integers(-40, 40))
def test_overlap_is_exact(first, second, distance):
    expected = bool(set(bytes_of(first)) & set(bytes_of(second, distance)))
    assert overlaps(phantom(first, 2**50), phantom(second, 2**50 + distance)) == expected


@settings(max_examples=500)
@given(st.data(), st.sampled_from([32, 64]))
def test_division_by_multiplication_is_exact(data, bits):
    largest = 2 ** (bits - 1) - 1
    extent = data.draw(st.integers(2, largest))
    multiplier, shift = reciprocal(extent, bits)
    last = largest // extent * extent
    for index in (0, extent - 1, extent, last - 1, last, largest):
        assert index * multiplier >> bits >> shift == index // extent
