"""`show_config`: what is installed, and which GPUs can be used."""

import os
import platform
from importlib import metadata

from gpu_sip._cuda.paths import cache_directory
from gpu_sip._version import __version__

_PACKAGES = ("numpy", "scipy", "cupy-cuda12x", "cupy-cuda13x", "cupy", "cuda-core")


def versions(*further_packages: str) -> dict[str, str]:
    found = {"gpu_sip": __version__, "python": platform.python_version()}
    for name in (*_PACKAGES, *further_packages):
        for distribution in metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found


def why_no_gpu() -> str | None:
    """The reason, with its remedy, why the kernels cannot run; None if they can."""
    try:
        from gpu_sip._cuda import runtime
    except ImportError as error:
        missing = isinstance(error, ModuleNotFoundError)
        problem = f"{error.name} is not installed" if missing else f"CuPy does not load ({error})"
        return f"{problem}; install gpu_sip with its cuda12 or cuda13 extra"
    return runtime.why_unusable()


def _cache_status() -> str:
    folder = cache_directory()
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return str(folder)
    return f"{folder} (cannot be written, so each process compiles anew; set GPU_SIP_CACHE_DIR)"


def show_config() -> None:
    """Print the versions in use, the kernel cache's folder, and the GPUs or why there are none."""
    lines = {**versions(), "kernel cache": _cache_status()}
    if reason := why_no_gpu():
        lines["GPU"] = f"none: {reason}"
    else:
        from gpu_sip._cuda import cublas, runtime

        lines |= runtime.cuda_versions() | {"cuBLAS": cublas.why_unusable() or "loads"}
        for device in range(runtime.device_count()):
            reason = runtime.why_unsupported(device)
            lines[f"GPU {device}"] = runtime.device_name(device) + (
                f" ({reason})" if reason else ""
            )
    for name, value in lines.items():
        print(f"{name:<14}{value}")
