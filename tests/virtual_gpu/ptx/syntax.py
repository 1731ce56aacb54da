"""PTX text to declarations and statements."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .scalars import DTYPES

Operand = str | list[str]
Location = tuple[tuple[int, int], ...]  # (file, line) pairs, the innermost inlined call first

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_TOKEN = re.compile(r"\.loc[ \t][^\n]*|[{}]|[\w$%]+\s*:(?!:)|[@.\w][^;]*;")
_INSTRUCTION = re.compile(r"(?:@\s*(!?\s*[\w$%]+)\s+)?([\w.:]+)\s*(.*);", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|\[[^\]]*\]|[^\s,][^,]*")
_DECLARATOR = re.compile(r"(?<![.\w$%])([A-Za-z_$%][\w$]*)\s*((?:\[\d*\])*)")


@dataclass(eq=False)
class Register:
    size: int


@dataclass(eq=False)
class Label:
    targets: list[str] = field(default_factory=list)  # for .branchtargets


@dataclass(eq=False)
class Variable:
    name: str
    space: str
    type: str
    align: int
    size: int  # 0 for an unsized extern array
    initializer: str = ""


class Scope:
    """The names declared between one pair of braces."""

    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent
        self.names: dict[str, Register | Label | Variable] = {}
        self._families: dict[str, int] = {}  # register size by prefix, from `.reg .b32 %r<9>`

    def declare_registers(self, text: str) -> None:
        type_name, names = re.fullmatch(r"\.reg\s*\.(\w+)\s*(.*);", text, re.DOTALL).groups()
        if type_name not in DTYPES:
            raise NotImplementedError(f"the virtual GPU lacks the PTX declaration `{text}`")
        size = DTYPES[type_name].itemsize
        for name in names.split(","):
            prefix, is_family, _ = name.strip().partition("<")
            if is_family:
                self._families[prefix] = size
            else:
                self.names[prefix] = Register(size)

    def find(self, name: str) -> Register | Label | Variable | None:
        if name in self.names:
            return self.names[name]
        prefix = name.rstrip("0123456789")
        if prefix != name and prefix in self._families:
            return self.names.setdefault(name, Register(self._families[prefix]))
        return self.parent.find(name) if self.parent else None


@dataclass
class Statement:
    name: str  # opcode and modifiers
    operands: list[Operand]
    guard: str | None
    scope: Scope
    location: Location

    @property
    def opcode(self) -> str:
        return self.name.partition(".")[0]


def strip_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or "", text)


def parse_variable(text: str) -> Variable:
    declaration, _, initializer = text.rstrip(";").partition("=")
    directives = re.findall(r"\.(\w+)", declaration)
    spaces = [
        word for word in directives if word in ("global", "const", "shared", "local", "param")
    ]
    types = [word for word in directives if word in DTYPES]
    if not spaces or not types or {"v2", "v4"} & set(directives):
        raise NotImplementedError(f"the virtual GPU lacks the PTX declaration `{text.strip()}`")
    name, dimensions = _DECLARATOR.findall(declaration)[-1]
    itemsize = DTYPES[types[0]].itemsize
    count = math.prod(int(extent or 0) for extent in re.findall(r"\[(\d*)\]", dimensions))
    align = re.search(r"\.align\s+(\d+)", declaration.partition(".ptr")[0])
    alignment = int(align[1]) if align else itemsize
    return Variable(name, spaces[0], types[0], alignment, itemsize * count, initializer.strip())


def _parse_operand(text: str) -> Operand:
    if text[0] in "{(":
        return re.findall(r"[^\s,]+", text[1:-1])
    return "".join(text.split())


def parse_body(body: str, scope: Scope) -> Iterator[Statement | Label | Variable]:
    """The contents of a function in order, with their names entered into `scope`."""
    location: Location = ()
    call_chains: dict[tuple[int, ...], Location] = {}
    label = Label()
    for token in _TOKEN.findall(body):
        if token == "{":
            scope = Scope(scope)
        elif token == "}":
            scope = scope.parent
        elif token.endswith(":"):
            label = scope.names[token[:-1].strip()] = Label()
            yield label
        elif token[0] != ".":
            guard, name, rest = _INSTRUCTION.fullmatch(token).groups()
            operands = [_parse_operand(text) for text in _OPERAND.findall(rest)]
            yield Statement(name, operands, guard and guard.replace(" ", ""), scope, location)
        elif token.startswith((".loc ", ".loc\t")):
            triples = re.findall(r"\s(\d+)\s+(\d+)\s+(\d+)", token)
            here, *callers = [tuple(map(int, triple)) for triple in triples]
            location = (here[:2],)
            for caller in callers:
                location += call_chains.get(caller, (caller[:2],))
            call_chains[here] = location
        elif token.startswith(".reg"):
            scope.declare_registers(token)
        elif token.startswith(".branchtargets"):
            label.targets = re.findall(r"[^\s,;]+", token)[1:]
        elif not token.startswith((".pragma", ".callprototype")):
            variable = parse_variable(token)
            scope.names[variable.name] = variable
            yield variable
