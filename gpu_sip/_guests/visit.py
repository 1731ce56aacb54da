"""One call's use of other libraries' arrays."""

import contextlib
import sys
from typing import Any, Self

import numpy as np

from gpu_sip._core.operands import Array, Layout, adopt
from gpu_sip._guests import dlpack


def is_guest(value: object) -> bool:
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return False
    return not isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


class Visit(contextlib.ExitStack):
    """Within it, the current stream is `stream` if one is given, or else that of any CUDA tensor.

    On leaving, it sees to whatever the guests' libraries must learn of the call.
    """

    def __init__(self, stream: Any = None) -> None:
        super().__init__()
        self._stream, self._has_stream = stream, False
        self._first: Any = None

    def __enter__(self) -> Self:
        return self

    def borrow(self, name: str, value: Any, written: bool) -> Array:
        """As `adopt`, for guests too."""
        return adopt(name, self._lent(name, value, written) if is_guest(value) else value, written)

    def _lent(self, name: str, value: Any, written: bool) -> Array:
        self._first = value if self._first is None else self._first
        if not is_tensor(value):
            if dlpack.is_on_gpu(name, value):
                self._enter_stream(None, value.__dlpack_device__()[1])
            return dlpack.borrow(name, value, written, self)

        from gpu_sip._guests import tensors

        if value.is_cuda:
            self._enter_stream(tensors.CurrentStream(value), value.device.index)
        return tensors.borrow(name, value, written, self)

    def new_result(self, layout: Layout) -> Any:
        """From the allocator of the first guest's library, or None if that has none to offer."""
        if not is_tensor(self._first):
            return None

        from gpu_sip._guests import tensors

        return tensors.empty(layout, self._first)

    def returned(self, result: Array) -> Any:
        """A result of our own, as the kind of the first guest."""
        return dlpack.like(self._first, result)

    def _enter_stream(self, theirs: Any, device: int) -> None:
        from gpu_sip._cuda import runtime

        stream = theirs if self._stream is None else self._stream
        if stream is not None and not self._has_stream:
            self._has_stream = True
            self.enter_context(runtime.on_stream(runtime.as_stream(stream), device))
