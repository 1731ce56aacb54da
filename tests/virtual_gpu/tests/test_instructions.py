"""Instructions give the results that the PTX ISA defines."""

import math
from collections.abc import Callable
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from tests.virtual_gpu.tests.kernels import apply, normal

pytestmark = [pytest.mark.gpu, pytest.mark.virtual]


def round_exactly(value: Fraction, dtype: type, mode: str) -> float:
    info = ml_dtypes.finfo(dtype)
    exponent = max(math.frexp(value)[1] - 1, info.minexp)
    quantum = Fraction(2) ** (exponent - info.nmant)
    whole = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode]
    return float(whole(value / quantum) * quantum)


@pytest.mark.parametrize("mode", ["rn", "rz", "rm", "rp"])
def test_rounding_modes(mode: str) -> None:
    a, b = normal(2, 256, dtype=np.float64)
    c = np.where(np.arange(256) % 2, -a * b, b)
    body = f'asm("fma.{mode}.f64 %0, %1, %2, %3;" : "=d"(r) : "d"(a), "d"(b), "d"(c))'
    exact = [Fraction(x) * Fraction(y) + Fraction(z) for x, y, z in zip(a, b, c, strict=True)]
    actual = apply(body, "double,double,double,double", np.float64, a, b, c)
    assert actual.tolist() == [round_exactly(value, np.float64, mode) for value in exact]

    wide = a * 10.0 ** np.linspace(-9, 3, 256)
    near_ties = wide.astype(np.float16).astype(float) * (1 + 2**-11 + 2**-40)
    conversions = [
        ("f32.f64", "float,double", '"=f"(r) : "d"(a)', np.float32, wide),
        ("f16.f64", "short,double", '"=h"(r) : "d"(a)', np.float16, near_ties),
        ("f16.f32", "short,float", '"=h"(r) : "f"(a)', np.float16, wide.astype(np.float32)),
        ("f32.s64", "float,long long", '"=f"(r) : "l"(a)', np.float32, (a * 1e18).astype(int)),
    ]
    for name, types, operands, dtype, x in conversions:
        actual = apply(f'asm("cvt.{mode}.{name} %0, %1;" : {operands})', types, dtype, x)
        assert actual.tolist() == [round_exactly(Fraction(v), dtype, mode) for v in x.tolist()]


def test_ftz_is_honoured_exactly() -> None:
    x = np.array([1e-40, -1e-40, 2e-38, 1], np.float32)
    flushed = apply("r = a * 0.5f", "float,float", np.float32, x)  # CuPy compiles with -ftz=true
    assert flushed.tobytes() == np.array([0, -0.0, 0, 0.5], np.float32).tobytes()
    body = 'asm("mul.rn.f32 %0, %1, 0f3F000000;" : "=f"(r) : "f"(a))'
    assert apply(body, "float,float", np.float32, x).tolist() == (x / 2).tolist()


def test_products_are_fused_unless_rounded() -> None:
    a, b = normal(2, 64)
    c = a * b
    residual = (c - a.astype(float) * b).tolist()
    types = "float,float,float,float"
    assert apply("r = c - a * b", types, np.float32, a, b, c).tolist() == residual
    assert (-apply("r = a * b - c", types, np.float32, a, b, c)).tolist() == residual
    assert not apply("r = c - __fmul_rn(a, b)", types, np.float32, a, b, c).any()


def test_float_to_integer_saturates() -> None:
    x = np.array([2.5, -2.5, 3e9, -3e9, np.nan], np.float32)
    actual = apply("r = __float2int_rn(a)", "int,float", np.int32, x)
    assert actual.tolist() == [2, -2, 2**31 - 1, -(2**31), 0]


def signed(value: int, width: int = 32) -> int:
    return (value + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


@pytest.mark.parametrize(
    ("body", "reference"),
    [
        ("r = __umul64hi(a, b)", lambda a, b: a * b >> 64),
        ("r = __mul64hi(a, b)", lambda a, b: signed(a, 64) * signed(b, 64) >> 64),
        ("r = ((unsigned __int128)a * b + a) >> 40", lambda a, b: a * b + a >> 40),
        ("r = int(a) / short(b | 1)", lambda a, b: int(signed(a) / signed(b | 1, 16))),
        ("r = int(a) % short(b | 1)", lambda a, b: int(math.fmod(signed(a), signed(b | 1, 16)))),
        (
            "r = __dp2a_hi(unsigned(a), unsigned(b), 7u)",
            lambda a, b: 7 + a % 2**16 * (b >> 16 & 255) + (a >> 16) % 2**16 * (b >> 24 & 255),
        ),
        ("r = __popcll(a)", lambda a, b: a.bit_count()),
        ("r = __clzll(b)", lambda a, b: 64 - b.bit_length()),
        ("r = __brevll(a)", lambda a, b: int(f"{a:064b}"[::-1], 2)),
        ("r = __ffsll(a)", lambda a, b: (a & -a).bit_length()),
        ("r = __funnelshift_r(a, a >> 32, b)", lambda a, b: (a >> b % 32) % 2**32),
        ("r = __byte_perm(a, a >> 32, 0x0716) >> 16", lambda a, b: a % 256 << 8 | a >> 56),
        ('asm("bfe.s64 %0, %1, 5, 9;" : "=l"(r) : "l"(a))', lambda a, b: signed(a >> 5, 9)),
        (
            'unsigned v = a; asm("lop3.b32 %0, %0, %1, 255, 0x6a;" : "+r"(v) : "r"(int(b))); r = v',
            lambda a, b: (a & b ^ 255) % 2**32,
        ),
    ],
)
def test_integer_instructions(body: str, reference: Callable) -> None:
    generator = np.random.default_rng(0)
    a, b = generator.integers(0, 2**64, (2, 200), np.uint64)
    b >>= generator.integers(0, 64, 200, np.uint64) * (np.arange(200, dtype=np.uint64) % 2)
    actual = apply(body, "U,U,U", np.uint64, a, b, prelude="typedef unsigned long long U;")
    expected = [reference(x, y) % 2**64 for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    assert actual.tolist() == expected
