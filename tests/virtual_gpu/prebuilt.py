"""Refuses the kernels that CuPy ships as machine code, which would otherwise silently not run."""

from __future__ import annotations

import importlib
from collections.abc import Callable

_ENTRY_POINTS = {
    "cupy.cuda.cub": (
        "device_reduce",
        "device_segmented_reduce",
        "device_scan",
        "device_histogram",
    ),
    "cupy.cuda.thrust": ("sort", "argsort", "lexsort"),
    "cupy.random": ("default_rng", "XORWOW", "MRG32k3a", "Philox4x3210"),
}


def _refusal(name: str) -> Callable:
    def refuse(*arguments: object, **keywords: object) -> None:
        raise NotImplementedError(f"the virtual GPU lacks {name}: its kernels are prebuilt")

    return refuse


def disable() -> None:
    for module_name, names in _ENTRY_POINTS.items():
        module = importlib.import_module(module_name)
        for name in names:
            setattr(module, name, _refusal(f"{module_name}.{name}"))
