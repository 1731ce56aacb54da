"""Devices, streams and kernels, through CuPy."""

import contextlib
import functools
import hashlib
import os
import struct
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cupy as cupy
import numpy as np

from gpu_sip._cuda.compiler import find_or_compile
from gpu_sip._cuda.facts import OLDEST_ARCH, DeviceFacts
from gpu_sip._cuda.templates import Launch

on_device = cupy.cuda.Device  # a context manager
current_device: Callable[[], int] = cupy.cuda.runtime.getDevice
device_count: Callable[[], int] = cupy.cuda.runtime.getDeviceCount
current_stream = cupy.cuda.get_current_stream

_DEFAULT_SHARED_BYTES = 48 * 1024


forked = False  # from a process that had used a GPU


@functools.cache
def note_use() -> None:
    os.register_at_fork(after_in_child=lambda: globals().update(forked=True))


def refuse_if_forked() -> None:
    if forked:
        raise RuntimeError(
            "this process was forked from one that had used the GPU, and CUDA does not survive "
            'that; start it with multiprocessing.get_context("spawn"), or use NumPy arrays here'
        )


@contextlib.contextmanager
def on_stream(stream: Any, device: int) -> Iterator[None]:
    """`with stream` would undo a caller's use()."""
    with on_device(device):
        before = current_stream(device)
        stream.use()
        try:
            yield
        finally:
            before.use()


def as_stream(stream: Any) -> Any:
    """A CuPy stream for any object with `__cuda_stream__`."""
    ours = isinstance(stream, cupy.cuda.Stream | cupy.cuda.ExternalStream)
    return stream if ours else cupy.cuda.Stream.from_external(stream)


def why_unusable() -> str | None:
    """The reason, with its remedy, why kernels cannot run on the current device, if any."""
    try:
        refuse_if_forked()
    except RuntimeError as error:
        return str(error)
    try:
        device = current_device()
    except RuntimeError as error:
        return f"CUDA finds no device ({error}); check that nvidia-smi lists one"
    return why_unsupported(device)


def cuda_versions() -> dict[str, str]:
    driver = cupy.cuda.runtime.driverGetVersion()
    return {
        "CUDA driver": f"{driver // 1000}.{driver % 1000 // 10}",
        "NVRTC": "{}.{}".format(*cupy.cuda.nvrtc.getVersion()),
    }


def device_arch(device: int) -> int:
    return int(on_device(device).compute_capability)


def device_name(device: int) -> str:
    properties = cupy.cuda.runtime.getDeviceProperties(device)
    gibibytes = properties["totalGlobalMem"] / 2**30
    return f"{properties['name'].decode()}, sm_{device_arch(device)}, {gibibytes:.0f} GiB"


def why_unsupported(device: int) -> str | None:
    arch = device_arch(device)
    if arch < OLDEST_ARCH:
        return (
            f"GPU {device} is sm_{arch}, but the kernels need sm_{OLDEST_ARCH} or later; use a "
            "newer GPU, or NumPy arrays"
        )
    try:
        known = cupy.cuda.nvrtc.getSupportedArchs()
    except (ImportError, OSError, RuntimeError) as error:
        return f"NVRTC does not load ({error}); install gpu_sip with its cuda12 or cuda13 extra"
    if arch not in known:
        return (
            f"GPU {device} is sm_{arch}, which this NVRTC cannot compile for; upgrade it, as by "
            "installing gpu_sip with its cuda13 extra"
        )
    return None


@functools.cache
def device_facts(device: int) -> DeviceFacts:
    note_use()
    if reason := why_unsupported(device):
        raise RuntimeError(reason)
    properties = cupy.cuda.runtime.getDeviceProperties(device)
    shared_bytes = properties["sharedMemPerMultiprocessor"]
    return DeviceFacts(
        arch=device_arch(device),
        shared_bytes=shared_bytes,
        reserved_shared_bytes=shared_bytes - properties["sharedMemPerBlockOptin"],
        threads=properties["maxThreadsPerMultiProcessor"],
        blocks=properties["maxBlocksPerMultiProcessor"],
    )


@functools.cache  # CuPy never unloads a RawModule, so forgetting one would only load it twice
def load_kernel(source: str, name: str, shared_bytes: int, device: int) -> Any:
    """A RawKernel that may be launched on `device` alone."""
    binary = find_or_compile(source, name, device_facts(device).arch)
    with tempfile.TemporaryDirectory() as directory, on_device(device):
        # CuPy takes a cubin only as a file, and remembers it by its path.
        path = Path(directory, f"{hashlib.sha256(binary.cubin).hexdigest()}.cubin")
        path.write_bytes(binary.cubin)
        kernel = cupy.RawModule(path=str(path)).get_function(binary.symbol)
        if shared_bytes > _DEFAULT_SHARED_BYTES:
            kernel.max_dynamic_shared_size_bytes = shared_bytes
    return kernel


def load_kernels(launches: Sequence[Launch], device: int) -> None:
    """Side by side, since NVRTC lets other threads run."""

    def load(launch: Launch) -> None:
        load_kernel(launch.source, launch.name, launch.shared_bytes, device)

    if len(launches) > 1:
        with ThreadPoolExecutor(len(launches)) as threads:
            list(threads.map(load, launches))


def launcher(launch: Launch, device: int, pointers: int, scalars: int) -> Callable[..., None]:
    """A function that launches on the current stream, given that many pointers and scalars."""
    raw = load_kernel(launch.source, launch.name, launch.shared_bytes, device)
    with on_device(device):
        kernel = raw.kernel  # spares each launch the RawKernel's look-up by device
    grid, block, shared_bytes = (launch.blocks,), (launch.threads,), launch.shared_bytes
    floats, constants, void = launch.float_scalars, launch.constants, np.void
    pack = struct.Struct(f"{pointers}Q{floats}f{scalars - floats}d{len(constants)}s").pack

    def start(*fields: float) -> None:
        kernel(grid, block, (void(pack(*fields, constants)),), shared_bytes)

    return start


def refuse_capture(device: int, reason: str) -> None:
    stream = current_stream(device)
    if stream.ptr and stream.is_capturing():  # the null stream cannot be captured
        raise RuntimeError(
            f"this call cannot be captured in a CUDA graph, because {reason}; before the capture, "
            "make a gpu_sip.plan with an out= apart from the inputs, and call that"
        )
