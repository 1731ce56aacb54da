"""Turns statements into closures. A modifier that no handler consumes is an error."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .machine import SPECIAL_REGISTERS, Machine
from .program import Program
from .scalars import DTYPES, UNSIGNED, integer, literal, parse_integer, resize
from .syntax import Operand, Register, Statement, Variable

Reader = Callable[[Machine], np.ndarray]
Writer = Callable[[Machine, np.ndarray], None]
Step = Callable[[Machine], None]


@dataclass
class Collective:
    """An instruction that threads execute together."""

    # Given the threads that have reached it, returns those whose peers have all arrived.
    arrived: Callable[[Machine, np.ndarray], np.ndarray]
    run: Step
    joins_other_sites: bool = False  # peers may be waiting at another such instruction


Handler = Callable[["Decoder"], Step | Collective]
_handlers: dict[str, list[tuple[tuple[str, ...], Handler]]] = {}


def instruction(*opcodes: str, types: tuple[str, ...] = ()) -> Callable[[Handler], Handler]:
    """Register a handler, if `types` is given only for statements that end in one of them."""

    def register(handler: Handler) -> Handler:
        for opcode in opcodes:
            _handlers.setdefault(opcode, []).append((types, handler))
        return handler

    return register


class Decoder:
    def __init__(self, program: Program, statement: Statement) -> None:
        self.program = program
        self.statement = statement
        self.operands = statement.operands
        self.opcode, *self._modifiers = statement.name.split(".")

    def decode(self) -> Step | Collective:
        for types, handler in _handlers.get(self.opcode, []):
            if not types or (self._modifiers and self._modifiers[-1] in types):
                result = handler(self)
                self.finish()
                return result
        raise self.unsupported()

    def finish(self) -> None:
        if self._modifiers:
            raise self.unsupported(f"modifier .{self._modifiers[0]}")

    def unsupported(self, detail: str = "") -> NotImplementedError:
        where = self.program.module.describe(self.statement.location)
        detail = f" ({detail})" if detail else ""
        return NotImplementedError(
            f"the virtual GPU lacks the PTX instruction {self.statement.name}{detail} "
            f"in kernel {self.program.name}{where}"
        )

    def take(self, *choices: str) -> str | None:
        """Consume the first modifier that is among `choices`."""
        for modifier in self._modifiers:
            if modifier in choices:
                self._modifiers.remove(modifier)
                return modifier
        return None

    def require(self, *choices: str) -> str:
        modifier = self.take(*choices)
        if modifier is None:
            raise self.unsupported()
        return modifier

    def ignore(self, *choices: str) -> None:
        """Consume modifiers that cannot affect the result."""
        self._modifiers = [each for each in self._modifiers if each not in choices]

    def variable(self, text: str) -> tuple[Variable | None, int]:
        """Split `name+offset` or `[name+offset]`; the variable is None if `name` is not one."""
        name, _, offset = text.strip("[]").partition("+")
        found = self.statement.scope.find(name)
        return found if isinstance(found, Variable) else None, parse_integer(offset or "0")

    def source(self, operand: Operand, type_name: str) -> Reader:
        dtype = DTYPES[type_name]
        if not isinstance(operand, str):
            raise self.unsupported("vector operand")
        if operand[0] == "!":
            read = self.source(operand[1:], type_name)
            return lambda machine: ~read(machine)
        if operand[0] == "-" and dtype.kind == "f":  # written by fusion.py
            read = self.source(operand[1:], type_name)
            return lambda machine: -read(machine)
        if operand in SPECIAL_REGISTERS:
            return lambda machine: machine.special(operand).astype(dtype)
        register = self.statement.scope.find(operand)
        if isinstance(register, Register):
            return _register_reader(register, dtype)
        try:
            variable, offset = self.variable(operand)
            if variable:
                value = integer(self.program.address_of(variable) + offset, dtype)
            else:
                value = literal(operand, dtype)
        except ValueError:
            raise self.unsupported(f"operand {operand}") from None
        return lambda machine: value

    def target(self, operand: Operand) -> Writer:
        if operand in ("_", ""):
            return lambda machine, value: None
        register = self.statement.scope.find(operand) if isinstance(operand, str) else None
        if not isinstance(register, Register):
            raise self.unsupported(f"destination {operand}")
        size = register.size

        def write(machine: Machine, value: np.ndarray) -> None:
            machine.write(register, value if value.itemsize == size else resize(value, size))

        return write

    def address(self, operand: str) -> Reader:
        """Reads `[base+offset]` as int64, for the active threads only."""
        base, _, displacement = operand[1:-1].partition("+")
        register = self.statement.scope.find(base)
        type_name = "u32" if isinstance(register, Register) and register.size == 4 else "s64"
        read = self.source(base, type_name)
        offset = integer(parse_integer(displacement or "0"), DTYPES[type_name])
        return lambda machine: machine.compact(read(machine) + offset).astype(np.int64, copy=False)

    def compute(self, function: Callable[..., np.ndarray], *types: str) -> Step:
        """The usual shape of an instruction: operand 0 = function(the other operands)."""
        if len(self.operands) != len(types) + 1:
            raise self.unsupported(f"{len(self.operands)} operands")
        write = self.target(self.operands[0])
        readers = [self.source(*pair) for pair in zip(self.operands[1:], types, strict=True)]
        return lambda machine: write(machine, function(*[read(machine) for read in readers]))


def _register_reader(register: Register, dtype: np.dtype) -> Reader:
    undefined = integer(-1, dtype)  # compilers do read registers that were never written
    narrow = register.size != dtype.itemsize

    def read(machine: Machine) -> np.ndarray:
        value = machine.registers.get(register, undefined)
        if value.dtype is dtype:
            return value
        if narrow:
            value = value.view(UNSIGNED[value.itemsize]).astype(UNSIGNED[dtype.itemsize])
        return value.view(dtype)

    return read


def as_list(operand: Operand) -> list[str]:
    return operand if isinstance(operand, list) else [operand]
