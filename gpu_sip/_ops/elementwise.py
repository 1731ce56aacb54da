"""The policy of cuda_src/elementwise.cuh: how to walk an input and a result of one shape."""

from gpu_sip._core.axes import Axes, collapse
from gpu_sip._core.operands import Layout
from gpu_sip._cuda.facts import WORD_BYTES, ceil_div
from gpu_sip._cuda.templates import Launch, index_type, instance, pack_axes, pack_strides

# Not timed: enough loads in flight for an H100 even at 4 bytes each.
_THREADS = 256
_UNROLL = 4


def elementwise_launch(source: str, operation: str, x: Layout, out: Layout) -> Launch | None:
    """A launch of `out = operation(x)`, where `operation` is a struct in the file `source`.

    Its kernel takes the addresses of `x` and `out`, then the operation's members.
    """
    if out.size == 0:
        return None
    axes = collapse(out.shape, (x.strides, out.strides))
    width = _vector_width(axes, (x.dtype.itemsize, out.dtype.itemsize))
    traversal = instance(
        "Traversal", x.dtype, out.dtype, index_type(axes), axes.rank, width, _THREADS, _UNROLL
    )
    return Launch(
        source=source,
        name=instance("elementwise", traversal, operation),
        blocks=ceil_div(axes.size, _THREADS * _UNROLL * width),
        threads=_THREADS,
        shared_bytes=0,
        constants=pack_axes(axes) + b"".join(pack_strides(*each) for each in axes.strides),
    )


def _vector_width(axes: Axes, sizes: tuple[int, ...]) -> int:
    """Elements per access. A word of the wider type keeps both sides' accesses coalesced."""
    arrays = list(zip(axes.strides, sizes, strict=True))
    if any(strides[0] != size for strides, size in arrays):
        return 1
    width = WORD_BYTES // max(sizes)
    if axes.rank > 1:
        while axes.extents[0] % width or any(
            stride % (width * size) for strides, size in arrays for stride in strides[1:]
        ):
            width //= 2
    return width
