"""The accuracy and the options of the four transforms."""

import numpy as np
import pytest

import gpu_sip
from tests.exp_reference import BFLOAT16
from tests.fft_reference import KINDS, assert_transform, check_transform, rows, samples
from tests.reference import C32, normal

# One of each: a single butterfly, stages, an odd length, Bluestein, two passes, three passes.
REGIMES = [12, 400, 105, 101, 65536, 20011]


@pytest.mark.parametrize("n", [1, 2, *REGIMES, 59049])
@pytest.mark.parametrize("kind", KINDS)
def test_single_precision(place, kind, n):
    result = check_transform(place, kind, rows(kind, 2 + 5000 // n, n), n=n)
    assert result.dtype == ("f4" if kind == "irfft" else "c8")


@pytest.mark.parametrize("n", [12, 1000, 101, 30030, 8191])
@pytest.mark.parametrize("kind", KINDS[:3])
def test_double_precision(place, kind, n):
    result = check_transform(place, kind, rows(kind, 2, n, "f8"), n=n)
    assert result.dtype == ("f8" if kind == "irfft" else "c16")


@pytest.mark.parametrize("n", [16384, 32768])
def test_long_lines_in_one_block(place, n):
    check_transform(place, "rfft", rows("rfft", 2, n))


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
@pytest.mark.parametrize("kind", KINDS)
def test_norms(place, kind, norm):
    check_transform(place, kind, rows(kind, 3, 12), norm=norm)


@pytest.mark.parametrize(
    ("kind", "n"), [*(("rfft", n) for n in REGIMES), ("irfft", 400), ("irfft", 101), ("ifft", 12)]
)
def test_cropping_and_padding(place, kind, n):
    for length in (n + 3, n // 2 - 1, n // 2 - 2):
        check_transform(place, kind, samples(kind, (2, length)), n=n)


@pytest.mark.parametrize("n", [12, 101])
def test_padding_nothing_gives_zeros(place, n):
    assert not place.get(gpu_sip.rfft(place.put(np.ones((3, 0), "f4")), n)).any()


@pytest.mark.parametrize("n", REGIMES)
def test_a_spectrogram(place, n):
    signal = samples("rfft", (2, 2 * n))
    frames = np.lib.stride_tricks.sliding_window_view(signal, n, axis=1)[:, :: n // 2]
    window = np.hanning(n).astype("f4")
    result = check_transform(place, "rfft", frames, window=window, power=True, norm="ortho")
    assert result.dtype == "f4"


@pytest.mark.parametrize("dtype", ["f2", "f8", "i4"])
def test_the_window_has_any_real_dtype_and_does_not_change_the_results(place, dtype):
    window = np.arange(1, 25).astype(dtype)
    for each in (window[:12], window[1:13], window[::-2]):
        assert check_transform(place, "rfft", rows("rfft", 3, 12), window=each).dtype == "c8"
    check_transform(place, "rfft", rows("rfft", 3, 7), n=12, window=window[:12])


@pytest.mark.parametrize(
    ("dtype", "result"), [("f2", "c8"), (BFLOAT16, "c8"), ("i2", "c16"), ("?", "c16")], ids=str
)
def test_real_dtypes(place, dtype, result):
    x = (100 * rows("rfft", 3, 64)).astype(dtype)
    assert check_transform(place, "rfft", x).dtype == result


@pytest.mark.parametrize("kind", KINDS[1:])
def test_real_and_complex32_input_to_the_others(place, kind):
    check_transform(place, kind, rows("rfft", 3, 7))
    check_transform(place, kind, normal((3, 7), C32))


@pytest.mark.parametrize("n", [2, *REGIMES, 202, 59049])
def test_irfft_ignores_the_imaginary_parts_of_the_real_bins(place, n):
    x = rows("irfft", 2 + 5000 // n, n)
    marred = x.copy()
    marred.imag[:, :: n // 2 if n % 2 == 0 else n] = np.nan
    assert_transform(place.get(gpu_sip.irfft(place.put(marred), n)), "irfft", x, n=n)


@pytest.mark.parametrize("n", [*REGIMES, 202])
def test_the_real_bins_of_rfft_are_real(place, n):
    result = place.get(gpu_sip.rfft(place.put(rows("rfft", 2, n))))
    assert not result.imag[:, :: n // 2 if n % 2 == 0 else n].any()


@pytest.mark.parametrize("n", REGIMES)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_row_never_affects_another(place, n, value):
    x = rows("rfft", 3, n)
    x[1, 1] = value
    result = place.get(gpu_sip.rfft(place.put(x)))
    assert_transform(result[::2], "rfft", x[::2])
    assert not np.isfinite(result[1]).any()


@pytest.mark.parametrize("size", [3e38, 1e-39])
def test_the_ends_of_the_range(place, size):
    x = np.zeros((2, 400), "f4")
    x[:, 0] = size
    np.testing.assert_allclose(place.get(gpu_sip.rfft(place.put(x))), x[0, 0], rtol=1e-5)


def test_an_impulse_keeps_its_phases_at_a_long_prime_length(place):
    x = np.zeros(65537, "f4")
    x[54321] = 1
    phases = np.exp(-2j * np.pi * (np.arange(32769) * 54321 % 65537) / 65537)
    assert abs(place.get(gpu_sip.rfft(place.put(x))) - phases).max() < 2e-6


def test_a_plan_keeps_no_state(place):
    plan = gpu_sip.plan(gpu_sip.rfft, place.put(rows("rfft", 2, 20011)))
    for seed in range(3):
        x = samples("rfft", (2, 20011), seed=seed)
        assert_transform(place.get(plan(place.put(x))), "rfft", x)


def test_lists():
    assert gpu_sip.rfft([1, 0, 1, 0], window=[1, 1, 2, 1], power=True).tolist() == [9, 1, 9]
    assert gpu_sip.irfft([2, 0], np.int64(2), np.int8(0)).tolist() == [1, 1]
