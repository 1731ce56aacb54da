"""`solve` on NumPy arrays, a piece of the batch at a time."""

import numpy as np

from gpu_sip._core.axes import pieces
from gpu_sip._core.operands import Array

_PIECE_BYTES = 1 << 20


def solve(positive: bool, a: Array, b: Array, out: Array) -> None:
    if b.ndim == 1:
        b, out = b[:, None], out[..., None]
    *batch, n, r = out.shape
    a, b = np.broadcast_to(a, (*batch, n, n)), np.broadcast_to(b, out.shape)
    nan = np.nan * (1 + 1j) if out.dtype.kind == "c" else np.nan
    for piece in pieces(tuple(batch), max(1, _PIECE_BYTES // (n * (n + r) * out.itemsize))):
        x, solvable = (_cholesky if positive else _lu)(a[piece], b[piece])
        x[~solvable] = nan
        out[piece] = x


def _lu(a: Array, b: Array) -> tuple[Array, Array]:
    try:
        return np.linalg.solve(a, b), np.True_
    except np.linalg.LinAlgError:  # for all of the piece, and without saying which item
        wide = a.astype(np.result_type(a, float))  # as solve does, so as to meet the same pivots
        solvable = np.linalg.slogdet(wide).sign != 0
        wide[~solvable] = np.eye(a.shape[-1])
        return np.linalg.solve(wide, b), solvable


def _cholesky(a: Array, b: Array) -> tuple[Array, Array]:
    """A = L D L^H with the batch as the fastest axis: NumPy's own cannot fail one item alone."""
    columns, x = np.moveaxis(a, (-1, -2), (0, 1)).copy(), np.moveaxis(b, (-2, -1), (0, 1)).copy()
    n, pivots = len(x), []
    for j in range(n):
        pivots.append(columns[j, j].real.copy())
        below = columns[j, j + 1 :]
        mirrored = below.conj().copy()
        for part in (below.real, below.imag) if a.dtype.kind == "c" else (below,):
            part /= pivots[j]  # NumPy's complex division would not keep an exact quotient exact
        for i in range(j + 1, n):
            columns[i, i:] -= columns[j, i:] * mirrored[i - j - 1]
        x[j + 1 :] -= below[:, None] * x[j]
    for j in reversed(range(n)):
        x[j] = x[j] / pivots[j] - (columns[j, j + 1 :, None].conj() * x[j + 1 :]).sum(axis=0)
    return np.moveaxis(x, (0, 1), (-2, -1)), (np.array(pivots) > 0).all(axis=0)
