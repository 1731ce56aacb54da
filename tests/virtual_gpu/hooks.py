"""Points CuPy's runtime and driver bindings at Python functions.

CuPy's compiled modules call those bindings through Cython's export table (`__pyx_capi__`), which
they read on import. Each entry is replaced by a generated C trampoline, so exceptions raised by a
handler reach the caller as they are.
"""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable
from types import ModuleType

from . import native
from .state import state

_KEPT = {"check_status", "get_build_version"}
_SCALARS = {"int", "unsigned int", "intptr_t", "size_t", "uintmax_t", "float"}

# The value with which Cython expects each function to signal an exception.
_ERROR_BY_TYPE = {"int": -1, "size_t": -1}
_ERROR_BY_NAME = {"funcGetAttribute": -2}

# Calls on CuPy's hot path stay in C, so that timings are not distorted.
_FAST_PATHS = {
    "getDevice": "return current_device;",
    "setDevice": "if (a0 == current_device) Py_RETURN_NONE;",
    "_ensure_context": "Py_RETURN_NONE;",
    "streamIsCapturing": "if (!vgpu_switches->captures) return 0;",
    "memsetAsync": "if (vgpu_switches->skip) Py_RETURN_NONE;",
    "memcpyAsync": "if (vgpu_switches->skip && a0 >> 48 && a1 >> 48) Py_RETURN_NONE;",
    "launchKernel": (
        "if (vgpu_switches->skip) { vgpu_switches->skipped_launches++; Py_RETURN_NONE; }"
    ),
}

_handlers: list[Callable] = []
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_replaced_capsules: list[object] = []  # they own the signature strings


def _missing(name: str) -> Callable:
    def handler(*arguments: object, **keywords: object) -> None:
        raise NotImplementedError(f"the virtual GPU lacks the CUDA call {name}")

    return handler


def _trampoline(index: int, name: str, signature: str) -> str | None:
    """C source for one table entry, or None for variables and functions that return structs."""
    match = re.fullmatch(r"(.*?) ?\((.*)\)", signature)
    if not match or not (match[1] in _SCALARS or match[1].endswith("*")):
        return None
    result = match[1] if match[1] in _SCALARS else "PyObject *"

    parameters = []
    codes = ""
    values = ""
    has_optional = False
    for position, parameter in enumerate(match[2].split(", ")):
        if parameter == "void":
            continue
        if "__pyx_skip_dispatch" in parameter:
            parameters.append("int skip_dispatch")
        elif "__pyx_optional_args" in parameter:
            parameters.append("Optional *optional")
            has_optional = True
        elif parameter.endswith("*"):
            parameters.append(f"PyObject *a{position}")
            codes += "O"
            values += f", a{position}"
        else:
            parameters.append(f"{parameter if parameter in _SCALARS else 'int'} a{position}")
            codes += "L"
            values += f", (long long)a{position}"

    arguments = f'Py_BuildValue("({codes})"{values})'
    if has_optional:
        extended = f'Py_BuildValue("({codes}i)"{values}, optional->first)'
        arguments = f"optional && optional->count ? {extended} : {arguments}"
    value = f"call({index}, {arguments})"
    if result in _SCALARS:
        convert = "to_float" if result == "float" else "to_integer"
        value = f"{convert}({value}, {_ERROR_BY_NAME.get(name, _ERROR_BY_TYPE.get(result, 0))})"
    head = f"{result} vgpu_{name}({', '.join(parameters) or 'void'})"
    return f"{head} {{ {_FAST_PATHS.get(name, '')} return {value}; }}"


def install(apis: dict[ModuleType, dict[str, Callable]]) -> None:
    """Replace each module's functions by those of its API table; the rest will raise."""
    sources = [native.read_source("switches.h", "hooks.c")]
    entries = []
    for module, api in apis.items():
        for name, capsule in sorted(module.__pyx_capi__.items()):
            signature = ctypes.string_at(_capsule_name(capsule)).decode()
            source = _trampoline(len(_handlers), name, signature)
            if source and name not in _KEPT:
                sources.append(source)
                _handlers.append(api.get(name) or _missing(name))
                entries.append((module, name, capsule, _handlers[-1]))

    state.extension = native.load_extension("vgpu_hooks", "\n".join(sources))
    library = ctypes.CDLL(state.extension.__file__)
    ctypes.c_void_p.in_dll(library, "vgpu_switches").value = ctypes.addressof(state.switches)
    ctypes.py_object.in_dll(library, "vgpu_handlers").value = _handlers
    for module, name, capsule, handler in entries:
        address = ctypes.cast(getattr(library, f"vgpu_{name}"), ctypes.c_void_p)
        _replaced_capsules.append(capsule)
        module.__pyx_capi__[name] = _new_capsule(address, _capsule_name(capsule), None)
        if hasattr(module, name):
            setattr(module, name, state.extension.get_device if name == "getDevice" else handler)
