"""The strided-GEMM problem to which every matrix product is lowered."""

import enum
import math
from dataclasses import dataclass, replace

from gpu_sip._core.axes import Axes, broadcast_strides, collapse
from gpu_sip._core.dtypes import DType, name_of
from gpu_sip._core.errors import ArgumentError
from gpu_sip._core.operands import Layout

MAX_SIZE = 32


class Op(enum.Enum):
    N = "as it is"
    T = "transposed"
    C = "conjugate-transposed"


@dataclass(frozen=True)
class Matrices:
    """A batch of matrices, after its op. Strides are in bytes, and 0 along an axis of one."""

    dtype: DType
    rows: int
    columns: int
    row_stride: int
    column_stride: int
    batch_strides: tuple[int, ...]
    conjugate: bool

    @property
    def row_major(self) -> bool:
        """Whether a row is the better line to walk along: the longer, or else the tighter one."""
        if self.rows == 1 or self.columns == 1:
            return self.rows == 1
        return (abs(self.column_stride) or math.inf) <= (abs(self.row_stride) or math.inf)

    @property
    def lowest_offset(self) -> int:
        """From a matrix's first element to its lowest in memory."""
        reaches = (self.rows - 1) * self.row_stride, (self.columns - 1) * self.column_stride
        return sum(min(reach, 0) for reach in reaches)

    def layout(self, count: int, device: int) -> Layout:
        """As an array of `count` matrices, for a batch with one axis. Any conjugate is left out."""
        strides = (*self.batch_strides, self.row_stride, self.column_stride)
        return Layout((count, self.rows, self.columns), strides, self.dtype, device)

    def transposed(self) -> "Matrices":
        return replace(
            self,
            rows=self.columns,
            columns=self.rows,
            row_stride=self.column_stride,
            column_stride=self.row_stride,
        )


@dataclass(frozen=True)
class Gemm:
    """C = alpha A B + beta C for each index of `batch`, whose extents come fastest first.

    A `listed` batch has one axis, and a table of addresses for each operand. In place of a batch
    stride, it gives the alignment that an operand's addresses share.
    """

    a: Matrices
    b: Matrices
    c: Matrices
    batch: tuple[int, ...]
    reads_c: bool  # beta is not 0
    listed: bool = False

    @property
    def count(self) -> int:
        return math.prod(self.batch)

    @property
    def extents(self) -> tuple[int, int, int]:
        """m, n and k."""
        return self.c.rows, self.c.columns, self.a.columns

    @property
    def batch_axes(self) -> Axes:
        return Axes(self.batch, tuple(x.batch_strides for x in (self.a, self.b, self.c)))

    def item(self) -> "Gemm":
        """One product of the batch."""
        a, b, c = (replace(x, batch_strides=(0,)) for x in (self.a, self.b, self.c))
        return Gemm(a, b, c, (1,), self.reads_c)

    def transposed(self) -> "Gemm":
        """The same work, as Cᵀ = Bᵀ Aᵀ."""
        return replace(self, a=self.b.transposed(), b=self.a.transposed(), c=self.c.transposed())

    def __str__(self) -> str:
        return (
            f"{self.count} {name_of(self.a.dtype)} products, "
            f"{self.a.rows}x{self.a.columns} by {self.b.rows}x{self.b.columns}"
        )


def fold_shared_axes(problem: Gemm) -> Gemm:
    """The same work, with short batch axes along which one factor repeats moved into the matrices.

    One channel times the 14 vectors of a slot becomes one product with n = 14, which reads the
    channel once. The slowest axis is left alone, so that the batch size never selects a kernel.
    """
    return _fold(problem, slice(-1), MAX_SIZE)


def fold_whole_batch(problem: Gemm, max_size: int) -> Gemm:
    """The same work as one large product, if one factor is shared and the layout allows."""
    return _fold(problem, slice(None), max_size)


def _fold(problem: Gemm, axes: slice, max_size: int) -> Gemm:
    for _ in range(2):
        problem = _fold_into_columns(problem, axes, max_size).transposed()
    return problem


def _fold_into_columns(problem: Gemm, axes: slice, max_size: int) -> Gemm:
    a, b, c = problem.a, problem.b, problem.c
    for axis, extent in enumerate(problem.batch[axes]):
        continues_columns = all(
            x.columns == 1 or x.batch_strides[axis] == x.columns * x.column_stride for x in (b, c)
        )
        shared = extent > 1 and a.batch_strides[axis] == 0
        if shared and continues_columns and extent * c.columns <= max_size:
            b, c = (
                replace(
                    x,
                    columns=extent * x.columns,
                    column_stride=x.batch_strides[axis] // x.columns,
                )
                for x in (b, c)
            )
            extents = [1 if i == axis else each for i, each in enumerate(problem.batch)]
            batch = collapse(extents, problem.batch_axes.strides)
            a, b, c = (
                replace(x, batch_strides=strides)
                for x, strides in zip((a, b, c), batch.strides, strict=True)
            )
            return _fold_into_columns(Gemm(a, b, c, batch.extents, problem.reads_c), axes, max_size)
    return problem


def as_op(argument: str, value: object) -> Op:
    need = 'must be "N" (as it is), "T" (transposed) or "C" (conjugate-transposed)'
    if not isinstance(value, str):
        raise TypeError(f"{argument} is {value!r}, but {need}")
    if value.upper() not in Op.__members__:
        raise ArgumentError(argument, f"{argument} is {value!r}, but {need}")
    return Op[value.upper()]


def matrix_shape(layout: Layout, op: Op) -> tuple[int, int]:
    rows, columns = layout.shape[-2:]
    return (rows, columns) if op is Op.N else (columns, rows)


def lower(a: Layout, op_a: Op, b: Layout, op_b: Op, c: Layout, reads_c: bool) -> Gemm:
    """The problem for arrays whose shapes have been checked."""
    strides = [broadcast_strides(layout, len(c.shape)) for layout in (a, b, c)]
    batch = collapse(c.shape[:-2], [each[:-2] for each in strides])

    def matrices(position: int, layout: Layout, op: Op) -> Matrices:
        rows, columns = layout.shape[-2:]
        row_stride, column_stride = strides[position][-2:]
        batch_strides = batch.strides[position]
        conjugate = op is Op.C and layout.dtype.kind != "f"
        stored = Matrices(
            layout.dtype, rows, columns, row_stride, column_stride, batch_strides, conjugate
        )
        return stored if op is Op.N else stored.transposed()

    return Gemm(
        matrices(0, a, op_a), matrices(1, b, op_b), matrices(2, c, Op.N), batch.extents, reads_c
    )
