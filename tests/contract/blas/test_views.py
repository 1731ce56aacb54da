"""Which arrays may stand for a pointer, and which blocks of one buffer may be used together."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_sip import ArgumentError
from tests.contract.blas import netlib
from tests.contract.blas.cases import ROUTES, gemm, level1, normal
from tests.contract.blas.netlib import Call, check, check_refused


def fortran(*shape):
    return np.asfortranarray(normal(shape, "D"))


def with_x(x, n, incx):
    return level1("axpy", "D", n) | {"x": x, "incx": incx}


def with_a(a, m, k, lda, stride=None):
    arguments = gemm(ROUTES["single" if stride is None else "few strided"], "D", m, 2, k)
    return arguments | {"A": a, "lda": lda} | ({} if stride is None else {"stride_a": stride})


ACCEPTED = {
    "C order": with_a(normal((4, 3), "D"), 2, 6, 2),
    "Fortran order": with_x(fortran(4, 3), 6, 2),
    "a step": with_x(normal(10, "D")[::2], 5, 2),
    "a step, backwards": with_x(normal(10, "D")[1::2], 4, -2),
    "a step not taken": with_x(normal(10, "D")[::-2], 1, 1),
    "a broadcast": with_x(np.broadcast_to(normal(1, "D"), 5), 5, 0),
    "a block's column": with_x(fortran(8, 8)[2:6, 1:4], 4, 1),
    "a block's row": with_x(fortran(8, 8)[2:6, 1:4], 3, 8),
    "a diagonal": with_x(fortran(4, 4).diagonal(), 4, 5),
    "a block": with_a(fortran(8, 8)[2:6, 1:4], 4, 3, 8),
    "part of a block": with_a(fortran(8, 8)[2:6, 1:4], 3, 2, 8),
    "a block in C order": with_a(normal((8, 8), "D")[1:4, 2:6], 4, 3, 8),
    "blocks": with_a(fortran(8, 5, 3)[:4, :3], 4, 3, 8, 40),
    "blocks side by side": with_a(fortran(8, 9)[:4], 4, 3, 8, 24),
    "blocks one above another": with_a(fortran(8, 9)[:6], 2, 3, 8, 2),
    "a shared block": with_a(np.broadcast_to(fortran(8, 3)[:4], (3, 4, 3)), 4, 3, 8, 0),
    "flat pieces": with_a(normal((3, 20), "D")[:, :14], 4, 3, 5, 20),
    "transposed items": with_a(normal((3, 2, 4), "D").swapaxes(1, 2), 4, 2, 4, 8),
    "windows": with_a(np.lib.stride_tricks.sliding_window_view(normal(6, "D"), 4), 2, 2, 2, 1),
}
CONTRADICTED = {
    "a step ignored": with_x(normal(10, "D")[::2], 5, 1),
    "a step applied twice": with_x(normal(20, "D")[::2], 5, 4),
    "reversed": with_x(normal(10, "D")[::-1], 5, 1),
    "reversed, with its own stride": with_x(normal(10, "D")[::-1], 5, -1),
    "a broadcast": with_x(np.broadcast_to(normal(1, "D"), 5), 5, 1),
    "a block with its own height": with_a(fortran(8, 8)[:4, :3], 4, 3, 4),
    "a block with a short lda": with_a(fortran(20, 8)[:8], 2, 2, 4),
    "every other row": with_a(fortran(8, 8)[::2], 4, 3, 8),
    "transposed items with the other lda": with_a(
        normal((3, 2, 4), "D").swapaxes(1, 2), 2, 4, 2, 8
    ),
}
TOO_SMALL = {
    "a step": with_x(normal(20, "D")[:10:2], 6, 2),
    "a block, flat": with_x(fortran(8, 8)[:4, :3], 5, 1),
    "a block's rows": with_a(fortran(8, 8)[:4, :3], 5, 3, 8),
    "a block's columns": with_a(fortran(8, 8)[:4, :3], 4, 4, 8),
    "blocks": with_a(fortran(8, 5, 3)[:4, :3, :2], 4, 3, 8, 40),
    "blocks at another stride": with_a(fortran(8, 5, 3)[:4, :3], 4, 3, 8, 12),
    "flat pieces": with_a(normal((3, 20), "D")[:, :13], 4, 3, 5, 20),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(place, case):
    check(place, **ACCEPTED[case])


@pytest.mark.parametrize(
    ("arguments", "match"),
    [
        *(pytest.param(x, "strides.*contradict", id=name) for name, x in CONTRADICTED.items()),
        *(pytest.param(x, "past its end", id=f"{name}, small") for name, x in TOO_SMALL.items()),
    ],
)
def test_refused(place, arguments, match):
    check_refused(place, argument="x" if "x" in arguments else "A", match=match, **arguments)


def test_an_accepted_view_does_not_admit_the_next(place):
    check(place, **ACCEPTED["a block"])
    check_refused(place, argument="A", match="end", **with_a(fortran(8, 8)[:3, :3], 4, 3, 8))


@settings(max_examples=300)
@given(data=st.data())
def test_a_view_is_never_read_between_its_elements(place, data):
    buffer = np.full((4, 6, 6), np.nan, "D")
    cuts = st.builds(slice, st.integers(0, 1), st.integers(3, 6), st.sampled_from([1, 1, 1, 2]))
    view = buffer[data.draw(st.tuples(cuts, cuts, cuts))]
    view[...] = 1
    m, k = data.draw(st.tuples(st.integers(1, 4), st.integers(1, 4)))
    lda, stride = (
        data.draw(st.sampled_from([4, 6, 6, 12])),
        data.draw(st.sampled_from([0, 1, 6, 36])),
    )
    arguments = with_a(view, m, k, lda, stride)
    call = Call(place, arguments.pop("name"), arguments)
    try:
        call()
    except ArgumentError as error:
        refused = error.argument
    else:
        refused = None
    assert refused in ("A", None)
    assert not np.isnan(place.get(call.arguments["C"])).any()


def test_an_eigensolvers_blocks_of_one_buffer(place):
    buffer, sizes = fortran(12, 12), {"m": 3, "n": 4, "k": 5, "lda": 12, "ldb": 12, "ldc": 12}
    blocks = {"A": buffer[:5, :3], "B": buffer[:5, 3:7], "C": buffer[5:8, 1:5]}
    check(place, "gemm", transa="C", transb="N", alpha=1, beta=1j, **sizes, **blocks)


def elements(arguments, name, rows, columns):
    """The index in the one buffer of every element, item by item."""
    items = arguments[name]
    if not isinstance(items, list):
        stride = arguments[f"stride_{name.lower()}"]
        items = [items[i * stride :] for i in range(arguments["batch_size"])]
    indices = netlib.matrix_indices(rows, columns, arguments[f"ld{name.lower()}"])
    return np.concatenate([indices.ravel() - len(item) for item in items])


@pytest.mark.parametrize("suffix", ["_batched", "_batched_strided"])
@settings(max_examples=300)
@given(data=st.data())
def test_exactly_the_true_overlaps_are_refused(place, suffix, data):
    m, n, k, batch = data.draw(st.tuples(*[st.integers(1, 3)] * 4))
    buffer = normal(200, "d")
    arguments = {"transa": "N", "transb": "N", "m": m, "n": n, "k": k, "alpha": 1, "beta": 1}
    arguments |= {"name": f"gemm{suffix}", "batch_size": batch}
    for name in "ABC":
        arguments[f"ld{name.lower()}"] = data.draw(st.sampled_from([3, 8, 20]))
        starts = data.draw(st.lists(st.integers(0, 100), min_size=batch, max_size=batch))
        arguments[name] = [buffer[start:] for start in starts]
        if suffix == "_batched_strided":
            arguments[name] = arguments[name][0]
            arguments[f"stride_{name.lower()}"] = data.draw(st.integers(0, 25))

    written = elements(arguments, "C", m, n)
    read = np.concatenate([elements(arguments, "A", m, k), elements(arguments, "B", k, n)])
    if np.isin(written, read).any():
        check_refused(place, argument="C", match="shares an element", **arguments)
    elif len(set(written)) < len(written):
        argument = "C" if suffix == "_batched" else "stride_c"
        check_refused(place, argument=argument, match="shares? an element", **arguments)
    else:
        check(place, **arguments)


@pytest.mark.parametrize("name", ["axpy", "copy"])
def test_vectors_of_one_buffer(place, name):
    buffer = normal(20, "F")
    arguments = level1(name, "F", 5, 2, 2) | {"x": buffer}
    check(place, **arguments | {"y": buffer[1:]})
    check(place, **arguments | {"y": buffer[1:], "incy": -2})
    for changes in ({"y": buffer[2:]}, {"y": buffer, "incy": -2}, {"y": buffer, "incy": 1}):
        check_refused(place, argument="y", match="shares an element with x", **arguments | changes)


def test_a_result_inside_an_operand(place):
    arguments = level1("dot", "f", 5, 1, 2)
    check(place, **arguments | {"result": arguments["y"][1:2]})
    check_refused(
        place, argument="result", match="with y", **arguments | {"result": arguments["y"][2:3]}
    )

    arguments = level1("nrm2", "F", 5)
    last_part = arguments["x"].view("f")[-1:]
    check_refused(place, argument="result", match="with x", **arguments | {"result": last_part})
