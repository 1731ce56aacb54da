"""The four examples from end to end, beside the same in idiomatic CuPy or NumPy, and PyTorch."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bench import harness
from gpu_sip._cli.accuracy import l2_error
from gpu_sip._cli.demo import load_example
from gpu_sip._cli.place import Place
from gpu_sip._core.operands import Array

PEERS = ("eager", "torch.eager")
_REAL_SIZE = 1 << 30  # the working set at which each job has its real size


class Job(NamedTuple):
    """`ours` and `idiomatic` take an array library, then the inputs."""

    inputs: Sequence[Array]
    ours: Callable[..., Array]
    idiomatic: Callable[..., Array]
    goal: float
    tolerance: float = 1e-5
    runs_on_torch: bool = True


def _normal(*shape: int) -> Array:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def _equaliser(share: float) -> Job:
    example, channels = load_example("mimo_receiver"), math.ceil(229_376 * share)
    h, y = (_normal(channels, 8, 2 * columns).view(np.complex64) for columns in (4, 1))

    def idiomatic(library: Any, h: Array, y: Array, noise: Array) -> Array:
        adjoint = h.conj().swapaxes(1, 2)
        return library.linalg.solve(adjoint @ h + noise, adjoint @ y)

    inputs = h, y, np.eye(4, dtype=np.complex64) / 10
    return Job(inputs, lambda xp, *inputs: example.equalise(*inputs), idiomatic, 3)


def _beamformer(share: float) -> Job:
    example, n = load_example("beamformer"), 2048 if share > 0.01 else 16
    frames = _normal(example.ANTENNAS, max(2, round(1024 * share)), n)

    def idiomatic(library: Any, frames: Array, window: Array, lags: Array) -> Array:
        channels = library.fft.rfft(frames * window, norm="ortho")
        weights = library.exp(2j * np.pi / n * lags) / len(frames)
        return library.asarray(weights, dtype=channels.dtype) @ library.moveaxis(channels, 2, 0)

    inputs = frames, np.hamming(n).astype(np.float32), example.lags_for(n)
    return Job(inputs, example.form_beams, idiomatic, 2)


def _eigensolver(share: float) -> Job:
    example, bands = load_example("eigensolver"), math.ceil(131 * math.sqrt(share))

    def by_operator(
        trans: str, a: Array, b: Array, c: Array, alpha: int = 1, beta: int = 0
    ) -> Array:
        # The conjugate goes on b and on the result, which are never larger than a.
        product = (a.T @ b.conj()).conj() if trans == "C" else a @ b
        c[...] = alpha * product + c if beta else product
        return c

    def energies(gemm: Callable[..., Array], xp: Any, *inputs: Array) -> Array:
        return xp.asarray(example.lowest_bands(xp, example.Hamiltonian(*inputs), bands, gemm)[0])

    ours, idiomatic = (functools.partial(energies, gemm) for gemm in (example.gemm, by_operator))
    inputs = example.model(max(8 * bands, round(28_191 * math.sqrt(share))), bands)
    return Job(inputs, ours, idiomatic, 1, 1e-12, runs_on_torch=False)


def _spectrogram(share: float) -> Job:
    example, clips = load_example("spectrogram"), 64 * share
    samples = _normal(math.ceil(clips), 400 + round(480_000 * min(1, clips)))

    def ours(xp: Any, samples: Array, window: Array, filters: Array) -> Array:
        return example.log_mel(xp, samples, window, 160, filters)

    def idiomatic(library: Any, samples: Array, window: Array, filters: Array) -> Array:
        if hasattr(library, "stft"):
            bins = library.stft(
                samples, 400, 160, window=window, center=False, return_complex=True
            ).mT
        else:
            frames = library.lib.stride_tricks.sliding_window_view(samples, 400, axis=1)[:, ::160]
            bins = library.fft.rfft(frames * window)
        return library.log10(abs(bins) ** 2 @ filters.T + example.FLOOR)

    inputs = samples, np.hanning(400).astype(np.float32), example.mel_filters(400, 16_000)
    return Job(inputs, ours, idiomatic, 3)


JOBS = {
    "equaliser": _equaliser,
    "beamformer": _beamformer,
    "eigensolver": _eigensolver,
    "spectrogram": _spectrogram,
}


class Case(NamedTuple):
    name: str

    def __str__(self) -> str:
        return self.name


def measure(case: Case, place: Place, working_set: int, peers: Sequence[str]) -> dict[str, Any]:
    job = JOBS[case.name](min(1, working_set / _REAL_SIZE))
    expected = place.xp.asarray(job.idiomatic(np, *job.inputs))
    inputs = [place.xp.asarray(each) for each in job.inputs]

    def on_torch() -> harness.Run | None:
        if not (job.runs_on_torch and (torch := harness.installed("torch"))):
            return None
        return functools.partial(job.idiomatic, torch, *map(harness.to_torch, inputs))

    setups: dict[str, Callable[[], harness.Run | None]] = {
        harness.OURS: lambda: functools.partial(job.ours, place.xp, *inputs),
        "eager": lambda: functools.partial(job.idiomatic, place.xp, *inputs),
        "torch.eager": on_torch,
    }
    chosen = {name: setup for name, setup in setups.items() if name in (harness.OURS, *peers)}

    def error_of(result: Array) -> float:
        return l2_error(harness.from_torch(result, place), expected)

    return {
        "operation": "Whole jobs",
        "case": case.name,
        "group": case.name,
        "batch": len(inputs[0]),
        "bytes": sum(each.nbytes for each in inputs) + expected.nbytes,
        "goals": dict.fromkeys(PEERS, job.goal) if place.is_gpu else {},
        "contenders": harness.race(chosen, error_of, job.tolerance, place),
    }


def counted(case: Case, xp: Any) -> None:
    """A job's loads are those of its parts."""
