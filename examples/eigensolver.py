"""The lowest bands of a plane-wave Hamiltonian, by block Davidson iteration on gpu_sip.blas.

H = T + V D Vᴴ: a diagonal kinetic energy, and nonlocal projectors. As in ABACUS, vectors are
columns of padded buffers, and a block is narrower each time that some bands converge.
"""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from example_tools import Array, array_module, count, parser_for, to_host, verdict

from gpu_sip import blas

RESIDUAL, MAX_ITERATIONS, BLOCKS_IN_BASIS = 1e-8, 200, 4
_LARGEST_DENSE_CHECK = 2500


class Hamiltonian(NamedTuple):
    kinetic: Array
    projectors: Array
    strengths: Array


def gemm(trans: str, a: Array, b: Array, c: Array, alpha: float = 1, beta: float = 0) -> Array:
    """c = alpha op(a) b + beta c, for blocks of column-major buffers."""
    lda, ldb, ldc = (max(len(x), x.strides[1] // x.itemsize) for x in (a, b, c))
    (m, n), k = c.shape, len(b)
    blas.gemm(None, trans, "N", m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
    return c


def lowest_bands(
    xp: Any, h: Hamiltonian, bands: int, gemm: Callable[..., Array] = gemm
) -> tuple[Array, Array, int]:
    """The energies, the vectors, and the number of iterations."""
    waves, room = len(h.kinetic), BLOCKS_IN_BASIS * bands

    def buffer(rows: int, columns: int) -> Array:
        return xp.zeros((-(-rows // 32) * 32, columns), complex, order="F")[:rows]

    def inner(a: Array, b: Array) -> Array:
        return gemm("C", a, b, buffer(a.shape[1], b.shape[1]))

    def combine(a: Array, mixing: Array) -> Array:
        return gemm("N", a, xp.asarray(mixing, order="F"), buffer(waves, mixing.shape[1]))

    basis, applied, size = buffer(waves, room), buffer(waves, room), 0
    block = buffer(waves, bands)
    block[:bands] = xp.eye(bands)  # the slowest plane waves
    for iteration in range(1, MAX_ITERATIONS + 1):
        for _ in range(2):  # twice is enough to be orthonormal to rounding
            if size:
                gemm("N", basis[:, :size], inner(basis[:, :size], block), block, -1, 1)
            weights, mixing = scipy.linalg.eigh(to_host(inner(block, block)))
            independent = weights > 1e-12 * weights[-1]
            block = combine(block, mixing[:, independent] / np.sqrt(weights[independent]))
        new, size = slice(size, size + block.shape[1]), size + block.shape[1]
        basis[:, new], applied[:, new] = block, h.kinetic[:, None] * block
        overlaps = inner(h.projectors, block)
        overlaps *= h.strengths[:, None]
        gemm("N", h.projectors, overlaps, applied[:, new], 1, 1)

        reduced = to_host(inner(basis[:, :size], applied[:, :size]))
        energies, mixing = scipy.linalg.eigh(reduced, subset_by_index=(0, bands - 1))
        vectors, images = combine(basis[:, :size], mixing), combine(applied[:, :size], mixing)
        residuals = images - vectors * xp.asarray(energies)
        norms = to_host(xp.sqrt((abs(residuals) ** 2).sum(axis=0)))
        active = np.flatnonzero(norms > RESIDUAL)
        if not len(active):
            return energies, vectors, iteration
        if size + len(active) > room:
            basis[:, :bands], applied[:, :bands], size = vectors, images, bands
        gaps = xp.maximum(abs(h.kinetic[:, None] - xp.asarray(energies[active])), 1)
        block = buffer(waves, len(active))
        block[...] = residuals[:, xp.asarray(active)] / (gaps * xp.asarray(norms[active]))
    raise RuntimeError(f"{len(active)} bands did not converge in {MAX_ITERATIONS} iterations")


def model(waves: int, bands: int) -> Hamiltonian:
    """A free-electron gas, with projectors that fade at high kinetic energy."""
    generator, kinetic = np.random.default_rng(0), 4 * (np.arange(waves) / bands) ** (2 / 3)
    projectors = (
        generator.standard_normal((waves, bands, 2)) @ [1, 1j] / (1 + kinetic[:, None] ** 2)
    )
    projectors /= np.linalg.norm(projectors, axis=0)
    return Hamiltonian(kinetic, np.asfortranarray(projectors), generator.uniform(-3, 1, bands))


def main(argv: Sequence[str] | None = None) -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--waves", type=count, help="default: 28191 on a GPU, 2000 on the host")
    parser.add_argument("--bands", type=count, help="default: 131 on a GPU, 24 on the host")
    arguments = parser.parse_args(argv)
    xp = array_module(arguments.host)
    waves = arguments.waves or (2000 if xp is np else 28191)
    bands = arguments.bands or (24 if xp is np else 131)
    if waves < 2 * BLOCKS_IN_BASIS * bands:
        parser.error(f"{bands} bands need at least {2 * BLOCKS_IN_BASIS * bands} waves")

    h, start = model(waves, bands), time.perf_counter()
    energies, vectors, iterations = lowest_bands(xp, Hamiltonian(*map(xp.asarray, h)), bands)
    x, seconds = to_host(vectors), time.perf_counter() - start
    print(f"{bands} bands of {waves:,} plane waves in {iterations} iterations and {seconds:.2f} s")
    print(f"Energies from {energies[0]:.6f} to {energies[-1]:.6f}")

    weighted = h.projectors * h.strengths
    residuals = (h.kinetic[:, None] - energies) * x + weighted @ (h.projectors.conj().T @ x)
    checks = [
        verdict(
            "Largest residual, by NumPy", np.linalg.norm(residuals, axis=0).max(), 2 * RESIDUAL
        ),
        verdict("Distance from orthonormal", abs(x.conj().T @ x - np.eye(bands)).max(), 1e-12),
    ]
    if waves <= _LARGEST_DENSE_CHECK:
        dense = np.diag(h.kinetic) + weighted @ h.projectors.conj().T
        expected = scipy.linalg.eigvalsh(dense, subset_by_index=(0, bands - 1))
        checks.append(
            verdict("Largest difference from SciPy", abs(energies - expected).max(), 1e-10)
        )
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
