"""Hypothesis strategies for array layouts."""

import math

import numpy as np
from hypothesis import strategies as st


@st.composite
def laid_out(draw, values):
    """`values` in a buffer of NaN bytes: at any offset, and often permuted, padded or reversed."""
    rank = values.ndim
    order, steps, pads = range(rank), [1] * rank, [0] * rank
    if draw(st.booleans()):
        order = draw(st.permutations(order))
    if draw(st.booleans()):
        steps = [draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in range(rank)]
        pads = [draw(st.sampled_from([0, 0, 1, 4])) for _ in range(rank)]
    extents = [values.shape[axis] for axis in order]
    outer = [n * abs(step) + pad for n, step, pad in zip(extents, steps, pads, strict=True)]
    offset = draw(st.sampled_from([0, 0, 1, 2, 3, 7]))

    buffer = np.full((offset + math.prod(outer) + 1) * values.itemsize, 0xFF, np.uint8)
    whole = buffer.view(values.dtype)[offset:-1].reshape(outer)
    view = whole[(*(slice(None, None, step) for step in steps), ...)][(*map(slice, extents), ...)]
    view = view.transpose(np.argsort(order))
    view[...] = values
    return view
