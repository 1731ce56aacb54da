"""Both run end to end on the virtual GPU, so that no typo waits for hardware."""

import itertools
import json
import os
from xml.etree import ElementTree

import pytest

import gpu_sip
from bench import exp, fft_case, linalg, qualify, tune
from bench.operations import MODULES
from gpu_sip import blas
from gpu_sip._cli.place import Place
from gpu_sip._cuda import tuning
from tests import virtual_gpu
from tests.places import Gpu

pytestmark = [pytest.mark.gpu, pytest.mark.virtual]


def sanitizer_that(monkeypatch, folder, does):
    path = folder / "compute-sanitizer"
    path.write_text(f'#!/bin/sh\necho "$1 $2"; shift 4\n{does}\n')
    path.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def outcomes(folder):
    return {
        name: each["outcome"]
        for name, each in json.loads((folder / "stages.json").read_text()).items()
    }


def test_a_rehearsal(tmp_path, monkeypatch):
    sanitizer_that(monkeypatch, tmp_path, 'exec "$@"')
    folder = tmp_path / "my results"
    assert qualify.main([str(folder), "--rehearse"]) == 0, outcomes(folder)
    assert "--tool racecheck" in (folder / "racecheck.log").read_text()
    assert "0 failed" in (folder / "memcheck.log").read_text()
    report = (folder / "report.md").read_text()
    assert "timings are void" in report
    rows = [line.split("|") for line in report.splitlines() if "met " in line or "MISSED" in line]
    ratios = [float(row[3]) / float(row[4]) for row in rows if len(row) == 7]
    assert len(ratios) > 2
    assert ratios == pytest.approx(sorted(ratios), abs=0.02)
    assert len(ElementTree.parse(folder / "bandwidth.svg").findall("{*}circle")) == 2
    assert sum(qualify.SECONDS.values()) < 9 * 60


@pytest.mark.parametrize(("does", "outcome"), [("exit 1", "failed"), ("sleep 60", "out of time")])
def test_a_stage_survives_anothers_failure(tmp_path, monkeypatch, does, outcome):
    sanitizer_that(monkeypatch, tmp_path, does)
    monkeypatch.setitem(qualify.SECONDS, "sanitizer", 1 if "sleep" in does else 60)
    assert qualify.main([str(tmp_path), "--stages", "sanitizer", "report"]) == 1
    assert outcomes(tmp_path)["report"] == "passed"
    assert f"{outcome}: see memcheck.log" in (tmp_path / "report.md").read_text()


def test_void_timings_never_become_a_table(tmp_path, capsys):
    with pytest.raises(SystemExit):
        tune.main(["--mib", "1"])
    assert "void" in capsys.readouterr().err
    assert (
        tune.main(["--mib", "1", "--cases", "1", "--trials", "2", "--output", str(tmp_path)]) == 0
    )
    table = json.loads((tmp_path / "sm_90.json").read_text())
    assert table["timings_are_void"]
    (tmp_path / "sm_90.json").write_text(json.dumps(table | {"entries": {"any": {}}}))
    assert tuning.read_table(tmp_path, 90) == {}
    for path in tuning.TABLES.glob("*"):
        assert not json.loads(path.read_text())["timings_are_void"]


@pytest.mark.parametrize(
    ("case", "families"),
    [
        (linalg.Case("matmul", "complex64", 5, 6, 7), ["gemm", "route"]),
        (linalg.Case("matmul", "complex64", 2, 256, 9), ["skinny", "route"]),
        (linalg.Case("gen", "complex64", 7, 1, 7), ["solve"]),
        (exp.Case("float16", "scaled"), ["exp"]),
        (fft_case.Case("fft", "float32", 1024), ["fft"]),
        (fft_case.Case("rfft", "float32", 65536), ["fft", "chunks"]),
    ],
    ids=str,
)
def test_every_trial_is_right_and_the_fastest_is_kept(monkeypatch, capsys, case, families):
    ever_faster = (0.9**count for count in itertools.count())
    monkeypatch.setattr(Place, "seconds_per_call", lambda self, run: next(ever_faster))
    place = Place(Gpu().xp)
    entries = dict(tune.tune(MODULES[type(case)].task(case, place, 1 << 18), place, None))
    assert capsys.readouterr().err == ""
    assert [key.split()[0] for key in entries] == families
    for key, entry in entries.items():
        assert entry["settings"] == {
            name: x[-1] for name, x in tune._CHOICES[key.split()[0]].items()
        }


def test_the_policies_read_the_table(tmp_path, monkeypatch):
    entries = {
        "route complex64 2x3x4": {"settings": {"cublas": True}},
        "exp float32 float32": {"settings": {"threads": 128}},
    }
    (tmp_path / "sm_90.json").write_text(
        json.dumps({"timings_are_void": False, "entries": entries})
    )
    monkeypatch.setattr(tuning, "TABLES", tmp_path)
    gpu_sip.clear_cache()
    a, b, c = (Gpu().xp.zeros((300, *shape), "c8") for shape in ((3, 4), (4, 2), (3, 2)))
    assert gpu_sip.plan(gpu_sip.matmul, a, b).route == "cublas"
    assert gpu_sip.plan(gpu_sip.cgemm_batched, a, b).route == "kernel"
    assert "128 threads" in str(gpu_sip.plan(gpu_sip.exp, a.view("f4")))
    with virtual_gpu.trace() as events:
        blas.gemm_batched_strided(None, "N", "N", 2, 3, 4, 1, b, 2, 8, a, 4, 12, 0, c, 2, 6, 300)
    assert (len(events.cublas_calls), len(events.launches)) == (1, 0)
    gpu_sip.clear_cache()
