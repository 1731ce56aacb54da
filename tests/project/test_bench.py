"""The benchmark runs end to end, so that it cannot fail on a typo when there is hardware."""

import json

import pytest

from bench import blas, blas_case, blas_peers, exp, fft, fft_case, harness, jobs, linalg, report
from bench.__main__ import main
from bench.operations import MODULES
from gpu_sip._cli.place import Place
from tests import virtual_gpu
from tests.project.commands import python_without_gpu


@pytest.fixture
def untimed(monkeypatch):
    monkeypatch.setattr(Place, "seconds_per_call", lambda self, run: 1.0)
    monkeypatch.setattr(harness, "_SPIN_SECONDS", 0)


@pytest.mark.gpu
def test_on_the_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr("gpu_sip._cli.place._SAMPLES", 1)
    peers = ["cublas", "matmul", "cuda-sum"]
    shapes = ["--shapes", "3x2x5:CT", "4x1x2:NC"]
    assert main([*shapes, "--peers", *peers, "--mib", "1", "--output", str(tmp_path / "r")]) == 0

    results = json.loads((tmp_path / "r.json").read_text())
    assert results["timings_are_void"] == virtual_gpu.installed()
    assert len(results["cases"]) == 6
    for row in results["cases"]:
        timed = [name for name, each in row["contenders"].items() if "seconds" in each]
        assert timed == ["gpu_sip", "gpu_sip.plan", *peers], row
    assert "Geometric mean" in (tmp_path / "r.md").read_text()


@pytest.mark.parametrize("dtype_name", ["float32", "complex128"])
@pytest.mark.parametrize("routine", blas_case.ROUTINES)
def test_the_connector_and_its_peers(place, routine, dtype_name, untimed):
    cases = list(blas_case.cases(routine, dtype_name, 1 << 18))
    for case in {cases[0], cases[-1]}:
        case = case._replace(batch=min(case.batch, 5))
        row = blas.measure(case, Place(place.xp), 0, list(blas_peers.PEERS))
        assert len(row["contenders"]) > 1
        assert all("seconds" in each for each in row["contenders"].values()), row


@pytest.mark.parametrize("dtype_name", ["bfloat16", "float32"])
def test_exp_and_its_peer(place, dtype_name, untimed):
    for case in exp.cases(dtype_name):
        row = exp.measure(case, Place(place.xp), 1 << 15, ["exp"])
        assert [*map(list, row["contenders"].values())] == [["error", "seconds"]] * 3, row


@pytest.mark.parametrize("form", fft_case.FORMS)
def test_the_transforms(place, form, untimed):
    peers = [] if place.is_virtual else ["fft", "cufft"]
    for case in fft_case.cases([12], [form], "float32"):
        row = fft.measure(case, Place(place.xp), 1 << 12, peers)
        assert all("seconds" in each for each in row["contenders"].values()), row


@pytest.mark.parametrize(
    "case",
    [
        *(linalg.Case("fused", name, 40, 40, 40) for name in ("float32", "complex64")),
        linalg.Case("pos", "complex64", 4, 1, 4),
        *map(jobs.Case, jobs.JOBS),
    ],
    ids=str,
)
def test_matmul_solve_and_the_jobs(place, case, untimed):
    peers = [] if place.is_virtual else ["eager"]
    row = MODULES[type(case)].measure(case, Place(place.xp), 1 << 16, peers)
    assert all("seconds" in each for each in row["contenders"].values()), row


def test_without_a_gpu(tmp_path):
    options = ["--random", 1, "--peers", "matmul", "--mib", 1]
    options += ["--routines", "gemm_batched", "--dtypes", "complex32", "float64"]
    output = python_without_gpu("-m", "bench", *options, "--output", tmp_path / "r")
    assert "# Host timings" in output
    assert "a model of an H100, not a measurement" in output
    assert "Python time of gemm_batched" in output
    product, *routines = json.loads((tmp_path / "r.json").read_text())["model"]["loads"]
    assert product["memory"] == pytest.approx(1, abs=0.01)
    assert [row["launches"] for row in routines] == [1, 1]


def test_wrong_and_broken_contenders_get_no_time():
    setups = {
        "right": lambda: lambda: 0.0,
        "wrong": lambda: lambda: 1.0,
        "nan": lambda: lambda: float("nan"),
        "broken": lambda: 1 / 0,
        "absent": lambda: None,
    }
    results = harness.race(setups, lambda error: error, 0.5, Place())
    assert {name: "seconds" in each for name, each in results.items()} == {
        "right": True,
        "wrong": False,
        "nan": False,
        "broken": False,
    }


def test_losses_are_reported():
    times = {"gpu_sip": {"seconds": 2}, "peer": {"seconds": 1}, "other": {"failure": "why"}}
    row = {"case": "c", "group": "g", "batch": 1, "bytes": 100, "contenders": times}
    row |= {"operation": "o", "goals": {"slow": 10, harness.COPY: 0.85}}
    times["slow"] = {"seconds": 4}
    machine = harness.describe_machine(Place(), 1024) | {
        "is_gpu": True,
        "copy_bytes_per_second": 100,
    }
    text = report.render(machine | {"cases": [row]})
    for loss in ("0.50x the speed of peer", "0.50x the speed of a copy", "other failed: why"):
        assert f"- c: {loss}" in text
    assert "2.00x the speed of slow, below the goal of 10x" in text
