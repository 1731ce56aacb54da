"""Whether arrays share memory, judged from layouts and addresses without touching the memory."""

from types import SimpleNamespace

import numpy as np

from gpu_sip._core.operands import Array, Layout

# The exact question is NP-hard. Past this effort NumPy answers yes, which is the safe answer.
_MAX_WORK = 100_000
_ANY_ADDRESS = 1 << 60


def phantom(layout: Layout, pointer: int) -> Array:
    """A NumPy array at any address, even a GPU's. Reading its elements would crash."""
    interface = {
        "version": 3,
        "shape": layout.shape,
        "strides": layout.strides,
        "typestr": f"V{layout.dtype.itemsize}",
        "data": (pointer, True),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def overlaps(first: Array, second: Array) -> bool:
    """Whether two NumPy arrays have a byte in common."""
    return bool(np.may_share_memory(first, second, _MAX_WORK))  # type: ignore[arg-type]


def overlaps_itself(layout: Layout) -> bool:
    if layout.size == 0:
        return False
    # Two elements that collide first differ along some axis. Moving both alike keeps them
    # colliding, so one of them can be put at index 0 of that axis and of all before it.
    array = phantom(layout, _ANY_ADDRESS)
    for _ in layout.shape:
        if overlaps(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False
