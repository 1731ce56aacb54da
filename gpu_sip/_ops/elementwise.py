"""The policy of cuda_src/elementwise.cuh: how to walk an input and a result of one shape."""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

from gpu_sip._core.axes import Axes, collapse
from gpu_sip._core.operands import Layout
from gpu_sip._cuda.facts import WARP, WORD_BYTES, ceil_div
from gpu_sip._cuda.templates import Launch, index_type, instance, pack_axes, pack_strides


class Settings(NamedTuple):
    """Not timed: enough loads in flight for an H100 even at 4 bytes each."""

    threads: int = 256
    unroll: int = 4


_DEFAULTS = Settings()


class _Walk(NamedTuple):
    name: str
    blocks: int
    constants: bytes


def elementwise_launch(
    source: str,
    operation: str,
    x: Layout,
    out: Layout,
    listed: tuple[bool, bool] = (False, False),
    float_scalars: int = 0,
    sides: Sequence[tuple[int, ...]] = (),
    settings: Settings = _DEFAULTS,
) -> Launch | None:
    """A launch of `out = operation(x)`, where `operation` is a struct in the file `source`.

    Its kernel takes the addresses of `x` and `out`, then the operation's members. For an array
    that is `listed`, the address is that of a table, with an address for each index of axis 0.
    `sides` are the strides of further arrays of that shape, which the operation reads itself.
    """
    if out.size == 0:
        return None
    sizes = (x.dtype.itemsize, out.dtype.itemsize)
    if any(listed):
        walk = _linear_walk(_with_first_axis_slowest(x, out), x, out, 1, listed, settings)
    else:
        axes = collapse(out.shape, (*sides, x.strides, out.strides))
        axes = Axes(axes.extents, axes.strides[-2:] + axes.strides[:-2])
        tiled = None if sides else _transposing_walk(axes, x, out, settings)
        walk = tiled or _linear_walk(axes, x, out, _vector_width(axes, sizes), listed, settings)
    name = instance("elementwise", walk.name, operation)
    return Launch(source, name, walk.blocks, settings.threads, 0, walk.constants, float_scalars)


def _linear_walk(
    axes: Axes, x: Layout, out: Layout, width: int, listed: tuple[bool, bool], settings: Settings
) -> _Walk:
    types = (x.dtype, out.dtype, index_type(axes))
    return _Walk(
        instance(
            "LinearWalk",
            *types,
            axes.rank,
            width,
            settings.threads,
            settings.unroll,
            *listed,
            len(axes.strides) - 2,
        ),
        ceil_div(axes.size, settings.threads * settings.unroll * width),
        pack_axes(axes) + b"".join(pack_strides(*each) for each in axes.strides),
    )


def _transposing_walk(axes: Axes, x: Layout, out: Layout, settings: Settings) -> _Walk | None:
    """None if the arrays have one fastest axis, or if either's is too short to fill tiles."""
    read = min(range(axes.rank), key=lambda axis: abs(axes.strides[0][axis]) or math.inf)
    if read == 0 or not axes.strides[0][0] or min(axes.extents[0], axes.extents[read]) < WARP:
        return None
    side = 2 * WARP if x.dtype.itemsize <= 4 else WARP
    steps = [side if axis in (0, read) else 1 for axis in range(axes.rank)]
    starts = [[side * (axis == tiled) for axis in range(axes.rank)] for tiled in (read, 0)]
    strides = [list(map(operator.mul, steps, each)) for each in axes.strides]
    tiles = collapse(list(map(ceil_div, axes.extents, steps)), (*starts, *strides))
    constants = pack_axes(tiles) + pack_strides(*tiles.strides[2], *tiles.strides[3])
    for axis, start in zip((read, 0), tiles.strides, strict=False):
        constants += pack_strides(axes.extents[axis], *(s[axis] for s in axes.strides), *start)
    types = (x.dtype, out.dtype, index_type(tiles))
    name = instance("TransposingWalk", *types, tiles.rank, side, settings.threads)
    return _Walk(name, tiles.size, constants)


def _with_first_axis_slowest(x: Layout, out: Layout) -> Axes:
    item = collapse(out.shape[1:], (x.strides[1:], out.strides[1:]))
    rank = item.rank if item.size > 1 else 0
    strides = zip(item.strides, (x.strides[0], out.strides[0]), strict=True)
    return Axes(
        (*item.extents[:rank], out.shape[0]), tuple((*each[:rank], last) for each, last in strides)
    )


def _vector_width(axes: Axes, sizes: tuple[int, ...]) -> int:
    """Elements per access. A word of the wider type keeps both sides' accesses coalesced."""
    arrays = list(zip(axes.strides, sizes, strict=False))
    if any(strides[0] != size for strides, size in arrays):
        return 1
    width = WORD_BYTES // max(sizes)
    if axes.rank > 1:
        while axes.extents[0] % width or any(
            stride % (width * size) for strides, size in arrays for stride in strides[1:]
        ):
            width //= 2
    return width
