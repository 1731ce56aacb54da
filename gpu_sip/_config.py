"""`show_config`: what is installed, and which GPUs can be used."""

import platform
from importlib import metadata

from gpu_sip._cuda.facts import OLDEST_ARCH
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


def show_config() -> None:
    """Print the versions in use, the kernel cache's folder, and the GPUs or why there are none."""
    lines = {**versions(), "kernel cache": str(cache_directory())}
    if reason := why_no_gpu():
        lines["GPU"] = f"none: {reason}"
    else:
        from gpu_sip._cuda import runtime

        lines |= runtime.cuda_versions()
        for device in range(runtime.device_count()):
            usable = runtime.device_arch(device) >= OLDEST_ARCH
            note = "" if usable else f" (too old: the kernels need sm_{OLDEST_ARCH})"
            lines[f"GPU {device}"] = runtime.device_name(device) + note
    for name, value in lines.items():
        print(f"{name:<14}{value}")
