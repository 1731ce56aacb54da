"""The strided-GEMM problem to which every matrix product is lowered."""

import enum
import math
from dataclasses import dataclass, replace

from gpu_sip._core.axes import Axes, broadcast_strides, collapse
from gpu_sip._core.dtypes import DType, name_of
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
    """C = alpha A B + beta C for each index of `batch`, whose extents come fastest first."""

    a: Matrices
    b: Matrices
    c: Matrices
    batch: tuple[int, ...]
    reads_c: bool  # beta is not 0

    @property
    def batch_axes(self) -> Axes:
        return Axes(self.batch, tuple(x.batch_strides for x in (self.a, self.b, self.c)))

    def transposed(self) -> "Gemm":
        """The same work, as Cᵀ = Bᵀ Aᵀ."""
        return replace(self, a=self.b.transposed(), b=self.a.transposed(), c=self.c.transposed())

    def __str__(self) -> str:
        return (
            f"{math.prod(self.batch)} {name_of(self.a.dtype)} products, "
            f"{self.a.rows}x{self.a.columns} by {self.b.rows}x{self.b.columns}"
        )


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
        stored = Matrices(
            layout.dtype, rows, columns, row_stride, column_stride, batch_strides, op is Op.C
        )
        return stored if op is Op.N else stored.transposed()

    return Gemm(
        matrices(0, a, op_a), matrices(1, b, op_b), matrices(2, c, Op.N), batch.extents, reads_c
    )
