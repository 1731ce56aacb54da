"""The policy of cuda_src/elementwise.cuh: how to walk an input and a result of one shape."""

from gpu_sip._core.axes import Axes, collapse
from gpu_sip._core.operands import Layout
from gpu_sip._cuda.facts import WORD_BYTES, ceil_div
from gpu_sip._cuda.templates import Launch, index_type, instance, pack_axes, pack_strides

# Not timed: enough loads in flight for an H100 even at 4 bytes each.
_THREADS = 256
_UNROLL = 4


def elementwise_launch(
    source: str, operation: str, x: Layout, out: Layout, listed: tuple[bool, bool] = (False, False)
) -> Launch | None:
    """A launch of `out = operation(x)`, where `operation` is a struct in the file `source`.

    Its kernel takes the addresses of `x` and `out`, then the operation's members. For an array
    that is `listed`, the address is that of a table, with an address for each index of axis 0.
    """
    if out.size == 0:
        return None
    if any(listed):
        axes, width = _with_first_axis_slowest(x, out), 1
    else:
        axes = collapse(out.shape, (x.strides, out.strides))
        width = _vector_width(axes, (x.dtype.itemsize, out.dtype.itemsize))
    types = (x.dtype, out.dtype, index_type(axes))
    traversal = instance("Traversal", *types, axes.rank, width, _THREADS, _UNROLL, *listed)
    return Launch(
        source=source,
        name=instance("elementwise", traversal, operation),
        blocks=ceil_div(axes.size, _THREADS * _UNROLL * width),
        threads=_THREADS,
        shared_bytes=0,
        constants=pack_axes(axes) + b"".join(pack_strides(*each) for each in axes.strides),
    )


def _with_first_axis_slowest(x: Layout, out: Layout) -> Axes:
    item = collapse(out.shape[1:], (x.strides[1:], out.strides[1:]))
    rank = item.rank if item.size > 1 else 0
    strides = zip(item.strides, (x.strides[0], out.strides[0]), strict=True)
    return Axes(
        (*item.extents[:rank], out.shape[0]), tuple((*each[:rank], last) for each, last in strides)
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
