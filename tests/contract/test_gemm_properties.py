"""Random calls against the reference, with sentinels in every gap."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reference import C32, C64, C128, check_product, normal, stored_shape
from tests.strategies import laid_out

SIZES = st.one_of(st.integers(1, 6), st.integers(0, 32))
SCALARS = st.sampled_from([0, 1, -1, 0.25, 1j, 0.7 - 1.3j])
LONG_AXES = st.one_of(st.integers(1, 3), st.integers(1, 200))
OPS = st.sampled_from("NTC")


@st.composite
def broadcastable(draw, batch):
    kept = batch[draw(st.integers(0, len(batch))) :] if draw(st.booleans()) else batch
    return tuple(draw(st.sampled_from([extent, extent, 1])) for extent in kept)


@settings(max_examples=120)
@given(data=st.data())
def test_any_call(place, data):
    draw = data.draw
    dtype, out_dtype = draw(st.sampled_from([(C32, C32), (C32, C64), (C64, C64), (C128, C128)]))
    m, n, k, trans_a, trans_b = draw(st.tuples(SIZES, SIZES, SIZES, OPS, OPS))
    batch = (draw(LONG_AXES), *draw(st.lists(st.integers(1, 3), max_size=2)))
    a_batch, b_batch = draw(broadcastable(batch)), draw(broadcastable(batch))

    a = draw(laid_out(normal((*a_batch, *stored_shape(m, k, trans_a)), dtype, 1)))
    b = draw(laid_out(normal((*b_batch, *stored_shape(k, n, trans_b)), dtype, 2)))
    c = draw(laid_out(normal((*np.broadcast_shapes(a_batch, b_batch), m, n), out_dtype, 3)))
    scalars = {"alpha": draw(SCALARS), "beta": draw(SCALARS)}
    check_product(place, a, b, c, trans_a=trans_a, trans_b=trans_b, **scalars)
