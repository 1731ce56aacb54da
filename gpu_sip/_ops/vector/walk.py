"""Hands vectors to a BLAS library, in pieces if it cannot take them as they are.

A library counts in 32 bits, and may not define an increment that is zero or negative.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from gpu_sip._core.dtypes import DType
from gpu_sip._core.operands import Layout
from gpu_sip._ops.backends.base import Backend, Runner, max_span

_PACKED_ELEMENTS = 1 << 22  # at most 64 MiB of scratch a vector

Addresses: TypeAlias = tuple[int, int, int]


class Vectors(NamedTuple):
    """`n` elements of each of a runner's three arrays, with None for one that is no vector.

    As in BLAS, an address is that of the lowest element, where a negative increment ends.
    """

    dtype: DType
    n: int
    increments: tuple[int | None, int | None, int | None]

    @property
    def sizes(self) -> tuple[int, ...]:
        """The integers of a BLAS call."""
        return self.n, *(each for each in self.increments if each is not None)

    def forwards(self) -> "Vectors":
        """The same pairs of elements, with the last vector that moves doing so forwards."""
        moving = [each for each in self.increments if each]
        sign = -1 if moving and moving[-1] < 0 else 1
        a, b, out = (
            None if each is None else 1 if self.n == 1 else sign * each for each in self.increments
        )
        return self._replace(increments=(a, b, out))

    def layout(self, increment: int, device: int) -> Layout:
        return Layout((self.n,), (increment * self.dtype.itemsize,), self.dtype, device)

    def offset(self, increment: int, index: int) -> int:
        """Of an element, in bytes from the vector's address."""
        return (index - (increment < 0) * (self.n - 1)) * increment * self.dtype.itemsize


class Walk:
    """`prepare(backend, piece)` gives the runner of a piece, whose vectors the library can take.

    The inputs at the positions `copied` go through scratch, whatever their increments.
    """

    def __init__(
        self,
        backend: Backend,
        vectors: Vectors,
        prepare: Callable[[Backend, Vectors], Runner],
        copied: tuple[int, ...] = (),
    ) -> None:
        self._backend, self._vectors = backend, vectors.forwards()
        dtype, n, increments = self._vectors
        self._packed = [
            slot
            for slot, each in enumerate(increments)
            if each == 0 or ((each or 0) < 0 and not backend.walks_backwards) or slot in copied
        ]
        a, b, out = (1 if slot in self._packed else each for slot, each in enumerate(increments))
        longest = max(max_span(dtype) // max(abs(each or 1) for each in (a, b, out)), 1)
        self._length = min(n, longest, _PACKED_ELEMENTS if self._packed else n)
        self.count = -(-n // self._length)

        lengths = {self._length, n - (self.count - 1) * self._length}
        self._runners = {
            length: prepare(backend, Vectors(dtype, length, (a, b, out)).forwards())
            for length in lengths
        }
        self._packers = {
            (length, slot): backend.copier(
                self._vectors._replace(n=length).layout(increments[slot] or 0, backend.device),
                self._vectors._replace(n=length).layout(1, backend.device),
            )
            for length in lengths
            for slot in self._packed
        }

    @property
    def whole(self) -> Runner | None:
        """The one runner that does it all, if no more is needed."""
        return self._runners[self._length] if self.count == 1 and not self._packed else None

    def pieces(self, *addresses: int) -> Iterator[tuple[Runner, Addresses]]:
        """Each piece must be run before the next is asked for, since they share their scratch."""
        vectors = self._vectors
        nbytes = self._length * vectors.dtype.itemsize
        scratch = {slot: self._backend.allocate(nbytes) for slot in self._packed}

        def locate(slot: int, first: int, length: int) -> int:
            increment = vectors.increments[slot]
            if increment is None:
                return addresses[slot]
            start = addresses[slot] + vectors.offset(increment, first)
            if slot not in scratch:
                return start - vectors._replace(n=length).offset(increment, 0)
            self._packers[length, slot](start, scratch[slot].ptr)
            return scratch[slot].ptr

        for first in range(0, vectors.n, self._length):
            length = min(self._length, vectors.n - first)
            a, b, out = (locate(slot, first, length) for slot in range(3))
            yield self._runners[length], (a, b, out)
