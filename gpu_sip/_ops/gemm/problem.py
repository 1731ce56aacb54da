"""The strided-GEMM problem to which every matrix product is lowered."""

import enum
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gpu_sip._core.axes import Axes, broadcast_strides, collapse
from gpu_sip._core.dtypes import DType, is_complex_dtype, name_of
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

    def layout(self, batch: tuple[int, ...], device: int) -> Layout:
        """As an array with the axes of `batch` first. Any conjugate is left out."""
        strides = (*self.batch_strides, self.row_stride, self.column_stride)
        return Layout((*batch, self.rows, self.columns), strides, self.dtype, device)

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
    """C = alpha A B + beta C, plus any bias, for each index of `batch` (fastest axis first).

    A `listed` batch has one axis, and a table of addresses for each operand. In place of a batch
    stride, it gives the alignment that an operand's addresses share.
    """

    a: Matrices
    b: Matrices
    c: Matrices
    batch: tuple[int, ...]
    reads_c: bool  # beta is not 0
    listed: bool = False
    bias: Matrices | None = None  # of the shape of C

    @property
    def count(self) -> int:
        return math.prod(self.batch)

    @property
    def extents(self) -> tuple[int, int, int]:
        """m, n and k."""
        return self.c.rows, self.c.columns, self.a.columns

    @property
    def operands(self) -> tuple[Matrices, ...]:
        return (self.a, self.b, self.c, self.bias) if self.bias else (self.a, self.b, self.c)

    @property
    def batch_axes(self) -> Axes:
        return Axes(self.batch, tuple(x.batch_strides for x in self.operands))

    def with_operands(self, operands: Iterable[Matrices], batch: Sequence[int]) -> "Gemm":
        """With these operands, whose batch axes are merged as far as can be."""
        a, b, c, *bias = operands
        axes = collapse(batch, [x.batch_strides for x in (*bias, a, b, c)])
        *bias, a, b, c = (
            replace(x, batch_strides=strides)
            for x, strides in zip((*bias, a, b, c), axes.strides, strict=True)
        )
        return Gemm(a, b, c, axes.extents, self.reads_c, self.listed, *bias)

    def item(self) -> "Gemm":
        """One product of the batch."""
        return replace(self.with_operands(self.operands, [1] * len(self.batch)), listed=False)

    def transposed(self) -> "Gemm":
        """The same work, as Cᵀ = Bᵀ Aᵀ."""
        a, b, c, *bias = (x.transposed() for x in self.operands)
        return Gemm(b, a, c, self.batch, self.reads_c, self.listed, *bias)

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
    a, *others = problem.operands
    for axis, extent in enumerate(problem.batch[axes]):
        continues_columns = all(
            x.columns == 1 or x.batch_strides[axis] == x.columns * x.column_stride for x in others
        )
        shared = extent > 1 and a.batch_strides[axis] == 0
        if shared and continues_columns and extent * problem.c.columns <= max_size:
            wider = (
                replace(
                    x,
                    columns=extent * x.columns,
                    column_stride=x.batch_strides[axis] // x.columns,
                )
                for x in others
            )
            batch = [1 if i == axis else each for i, each in enumerate(problem.batch)]
            return _fold_into_columns(problem.with_operands((a, *wider), batch), axes, max_size)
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


def as_matrices(layout: Layout, op: Op, shape: tuple[int, ...]) -> Matrices:
    """An array that broadcasts to `shape`, which is that of the matrices after their op."""
    *batch, row_stride, column_stride = broadcast_strides(layout, len(shape))
    if op is not Op.N:
        row_stride, column_stride = column_stride, row_stride
    conjugate = op is Op.C and is_complex_dtype(layout.dtype)
    rows, columns = shape[-2:]
    return Matrices(layout.dtype, rows, columns, row_stride, column_stride, tuple(batch), conjugate)


def lower(
    a: Layout, op_a: Op, b: Layout, op_b: Op, c: Layout, reads_c: bool, bias: Layout | None = None
) -> Gemm:
    """The problem for arrays whose shapes have been checked."""
    batch = c.shape[:-2]
    factors = [
        as_matrices(x, op, (*batch, *matrix_shape(x, op))) for x, op in ((a, op_a), (b, op_b))
    ]
    results = [as_matrices(x, Op.N, c.shape) for x in (c, bias) if x is not None]
    return Gemm(factors[0], factors[1], results[0], batch, reads_c).with_operands(
        factors + results, batch
    )
