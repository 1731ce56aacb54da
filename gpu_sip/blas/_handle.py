"""The first argument of every routine."""

from typing import Any, Self

from gpu_sip._core.errors import ArgumentError


class Handle:
    """Says on which stream GPU work is queued. Host arrays ignore it.

    It may be shared between threads, and between GPUs if it has no stream. The cuBLAS handles
    behind it belong to the library, one for each thread and GPU, so making one costs nothing.

    Args:
        stream: A CuPy stream, or any object with `__cuda_stream__`. None means the stream that is
            current at each call.
    """

    __module__ = "gpu_sip.blas"
    __slots__ = ("_closed", "_stream")

    def __init__(self, stream: Any = None) -> None:
        if stream is not None:
            if not hasattr(stream, "__cuda_stream__"):
                raise TypeError(
                    f"stream has type {type(stream).__name__}, but must be a CUDA stream, such as "
                    "a cupy.cuda.Stream, or None for the current one"
                )
            from gpu_sip._cuda.runtime import as_stream

            stream = as_stream(stream)
        self._stream = stream
        self._closed = False

    @property
    def stream(self) -> Any:
        return self._stream

    def close(self) -> None:
        """Refuse further calls. Work that is already queued goes on, and is not waited for."""
        self._closed = True

    def __enter__(self) -> Self:
        stream_of(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{'closed ' * self._closed}gpu_sip.blas.Handle(stream={self._stream!r})>"


def stream_of(handle: object) -> Any:
    if isinstance(handle, Handle):
        if handle._closed:
            raise ArgumentError("handle", "handle is closed; make a new Handle, or pass None")
        return handle._stream
    if handle is not None:
        raise TypeError(
            f"handle has type {type(handle).__name__}, but must be a gpu_sip.blas.Handle or None; "
            "it comes first in every routine"
        )
    return None
