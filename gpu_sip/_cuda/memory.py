"""Memory on a GPU: arrays, scratch, tables, and what other libraries lend."""

import functools
from collections.abc import Callable
from typing import Any

from gpu_sip._core.operands import Array, Layout
from gpu_sip._cuda.runtime import cupy, current_stream, on_device, refuse_capture

allocate_bytes = cupy.cuda.alloc  # from the current stream's pool
_copy_async = cupy.cuda.runtime.memcpyAsync
_DEVICE_TO_DEVICE = cupy.cuda.runtime.memcpyDeviceToDevice
_HOST_TO_DEVICE = cupy.cuda.runtime.memcpyHostToDevice


def allocator(layout: Layout) -> Callable[[], Array]:
    """A function that makes a new array on the current device."""
    strides = layout.strides if layout.size else None
    return functools.partial(cupy.ndarray, layout.shape, layout.dtype, None, strides)


def view(array: Array, shape: tuple[int, ...], strides: tuple[int, ...]) -> Array:
    return cupy.ndarray(shape, array.dtype, array.data, strides)


def foreign_array(layout: Layout, pointer: int, owner: object) -> Array:
    """On memory that `owner` keeps. No stride is negative."""
    if layout.size == 0:
        with on_device(layout.device):
            return cupy.ndarray(layout.shape, layout.dtype)
    memory = cupy.cuda.UnownedMemory(pointer, layout.span[1], owner, layout.device)
    data = cupy.cuda.MemoryPointer(memory, 0)
    return cupy.ndarray(layout.shape, layout.dtype, data, layout.strides)


def upload(values: Array) -> Any:
    """A pointer to a copy of a NumPy array on the current device. Does not wait.

    CuPy stages each copy in pinned memory of its own, which it holds until the GPU has read it.
    """
    return cupy.array(values).data


class Constants:
    """A C-ordered NumPy array on a device, ready for every stream as soon as it is made.

    It is not from CuPy's pool, which would hand it out again while other streams still read it.
    Making it waits for its own copy alone; freeing it waits for the device.
    """

    def __init__(self, values: Array, device: int) -> None:
        refuse_capture(device, "its tables are not yet on the GPU")
        with on_device(device):
            try:
                self._memory = cupy.cuda.Memory(values.nbytes)
            except cupy.cuda.runtime.CUDARuntimeError:  # the pool may be holding all that is free
                cupy.get_default_memory_pool().free_all_blocks()
                self._memory = cupy.cuda.Memory(values.nbytes)
            stream = cupy.cuda.Stream(non_blocking=True)
            _copy_async(
                self._memory.ptr, values.ctypes.data, values.nbytes, _HOST_TO_DEVICE, stream.ptr
            )
            stream.synchronize()
        self.address: int = self._memory.ptr
        self.nbytes: int = values.nbytes


def copy_bytes(source: int, target: int, nbytes: int) -> None:
    """Within the current device, on the current stream."""
    _copy_async(target, source, nbytes, _DEVICE_TO_DEVICE, current_stream().ptr)


_in_use: dict[Any, Array] = {}  # by the event after which each may go


def keep_while_in_use(array: Array, device: int) -> None:
    """Holds an array until the work queued so far is done, and a later call here has seen that."""
    for event in [event for event in list(_in_use) if event.done]:
        _in_use.pop(event, None)
    with on_device(device):
        _in_use[current_stream().record(cupy.cuda.Event(disable_timing=True))] = array


def add_remedy(error: MemoryError, device: int) -> None:
    """Keeps its type, which callers may be catching."""
    error.args = (
        f"GPU {device} has too little free memory ({error}); free some arrays, or pass the batch "
        "in parts, with out=",
    )
