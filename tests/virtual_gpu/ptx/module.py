"""A loaded PTX module: its functions, its variables and its source lines."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from .. import memory
from ..nvrtc import Compilation
from .scalars import DTYPES, integer, literal
from .syntax import Location, Variable, parse_variable, strip_comments

_ITEM = re.compile(
    r"\.(?P<kind>entry|func)\s+(?:\((?P<results>[^)]*)\)\s*)?(?P<name>[\w$]+)\s*"
    r"(?:\((?P<parameters>[^)]*)\))?(?P<directives>(?:\.pragma[^;]*;|[^{;])*)(?P<end>[{;])"
    r"|(?P<variable>\.(?:global|const|shared)\s[^;]*;)"
    r"|\.file\s+(?P<file>\d+)\s+\"(?P<path>[^\"]*)\""
    r"|\.section\s[^}]*\}"
)
_BRACE = re.compile(r"[{}]")


@dataclass
class Definition:
    results: list[Variable]
    parameters: list[Variable]
    directives: str
    body: str


def _closing_brace(text: str, position: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, position):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    raise ValueError("unbalanced braces in PTX")


def _parse_list(text: str | None) -> list[Variable]:
    return [parse_variable(item) for item in (text or "").split(",") if item.strip()]


class Module:
    def __init__(self, compilation: Compilation, device: int) -> None:
        self.compilation = compilation
        self.device = device
        self.kernels: dict[str, Definition] = {}
        self.functions: dict[str, Definition] = {}
        self.variables: dict[str, Variable] = {}
        self._files: dict[int, str] = {}
        self._allocations: dict[str, memory.Allocation] = {}

        text = strip_comments(compilation.ptx)
        self.target = int(re.search(r"\.target\s+sm_(\d+)", text)[1])
        position = 0
        while item := _ITEM.search(text, position):
            position = item.end()
            if item["variable"]:
                variable = parse_variable(item["variable"])
                self.variables[variable.name] = variable
            elif item["file"]:
                self._files[int(item["file"])] = PurePath(item["path"]).name
            elif item["end"] == "{":
                end = _closing_brace(text, position)
                table = self.kernels if item["kind"] == "entry" else self.functions
                table[item["name"]] = Definition(
                    _parse_list(item["results"]),
                    _parse_list(item["parameters"]),
                    item["directives"],
                    text[position:end],
                )
                position = end

    @property
    def constant_bytes(self) -> int:
        return sum(each.size for each in self.variables.values() if each.space == "const")

    def address_of(self, name: str) -> int:
        """The address of a global or constant variable, which is created on first use."""
        if name not in self._allocations:
            variable = self.variables[name]
            allocation = self._allocations[name] = memory.allocate(variable.size, self.device)
            allocation.data[:] = 0
            dtype = DTYPES[variable.type]
            items = re.findall(r"[^\s,{}]+", variable.initializer)
            if items:
                values = [self._initial_value(item, dtype) for item in items]
                allocation.cells(dtype)[: len(values)] = np.concatenate(values)
        return self._allocations[name].start

    def _initial_value(self, text: str, dtype: np.dtype) -> np.ndarray:
        pointer = re.fullmatch(r"(?:generic\()?([A-Za-z_$][\w$]*)\)?(?:\+(\d+))?", text)
        if pointer and pointer[1] in self.variables:
            return integer(self.address_of(pointer[1]) + int(pointer[2] or 0), dtype)
        try:
            return literal(text, dtype)
        except ValueError:
            raise NotImplementedError(f"the virtual GPU lacks the initializer `{text}`") from None

    def release(self) -> None:
        for allocation in self._allocations.values():
            memory.release(allocation.start)

    def describe(self, location: Location) -> str:
        """One line per inlining level, quoting the source where it is known."""
        source = self.compilation.source
        lines = [] if re.search(r"^\s*#\s*line\b", source, re.MULTILINE) else source.split("\n")
        text = ""
        for file, line in location:
            name = self._files.get(file, "?")
            text += f"\n  at {name}:{line}"
            if name == PurePath(self.compilation.file_name).name and 0 < line <= len(lines):
                text += f": {lines[line - 1].strip()}"
        return text
