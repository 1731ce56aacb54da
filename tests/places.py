"""The two places where the contract holds, behind one interface."""

import numpy as np

from tests import virtual_gpu


def owner(array):
    """The array that owns the memory of a view."""
    base = array
    while getattr(base, "base", None) is not None:  # as_strided hides behind a non-array
        base = base.base
    return base


class Host:
    xp = np
    route = "host"
    is_virtual = False

    def put(self, *arrays):
        """Copies in this place, with the same strides, offsets and overlaps as the originals."""
        buffers, copies = {}, []
        for array in arrays:
            root = owner(array)
            if id(root) not in buffers:
                buffers[id(root)] = self.xp.array(root.ravel("K").view(np.uint8))
            offset = array.ctypes.data - root.ctypes.data if array.size else 0
            copies.append(self.view(buffers[id(root)], offset, array))
        return copies[0] if len(copies) == 1 else copies

    def view(self, buffer, offset, like):
        return np.ndarray(like.shape, like.dtype, buffer, offset, like.strides)

    def get(self, array):
        assert type(array) is np.ndarray
        return array.copy()


class Gpu(Host):
    route = "kernel"

    def __init__(self):
        import cupy

        self.xp, self.is_virtual = cupy, virtual_gpu.installed()

    def view(self, buffer, offset, like):
        return self.xp.ndarray(like.shape, like.dtype, buffer.data + offset, like.strides)

    def get(self, array):
        """By a plain copy of the bytes spanned, so that reading a result compiles no kernel."""
        assert type(array) is self.xp.ndarray
        if array.size == 0:
            return np.empty(array.shape, array.dtype)
        reaches = [(n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)]
        low, size = sum(min(each, 0) for each in reaches), sum(map(abs, reaches)) + array.itemsize
        span = self.xp.ndarray((size,), np.uint8, array.data + low).get()
        return np.ndarray(array.shape, array.dtype, span, -low, array.strides).copy()
