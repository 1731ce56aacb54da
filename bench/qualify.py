"""Test, sanitise and time gpu_sip on this GPU, offline and in under nine minutes.

Each stage runs in a process of its own with a limit on its time, writes as it goes, and does not
depend on another's success.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from bench import verdicts

ROOT = Path(__file__).parent.parent
# They add up to 530. The benchmark stops by itself a little before its limit.
SECONDS = {"tests": 170, "sanitizer": 80, "bench": 270, "report": 10}
_MOST_TEST_WORKERS = 12
_REHEARSAL_SLACK = 10

# Without CuPy's pool, each array is an allocation of its own, whose ends memcheck can see.
_SELF_TEST = """
import sys, cupy
cupy.cuda.set_allocator(None)
from gpu_sip._cli.main import main
sys.exit(main(["check", "--require-gpu", *sys.argv[1:]]))
"""


class Qualification:
    def __init__(self, folder: Path, rehearsal: bool) -> None:
        self._folder, self._rehearsal = folder.resolve(), rehearsal
        self._python = [sys.executable, *["-m", "tests.virtual_gpu"] * rehearsal]
        self._deadline = 0.0

    def run(self, stage: str) -> bool:
        start = time.monotonic()
        self._deadline = start + SECONDS[stage] * (_REHEARSAL_SLACK if self._rehearsal else 1)
        print(f"{stage}...", end=" ", flush=True)
        try:
            outcome = getattr(self, f"_{stage}")()
        except Exception as failure:  # the later stages must still have their turn
            outcome = f"failed: {failure!r}"
        seconds = round(time.monotonic() - start)
        print(f"{outcome} in {seconds} s", flush=True)
        stages = self._read("stages.json") | {stage: {"outcome": outcome, "seconds": seconds}}
        (self._folder / "stages.json").write_text(json.dumps(stages, indent=1))
        return bool(outcome == "passed")

    def _tests(self) -> str:
        paths = ["tests/contract", "tests/gpu", *["tests/interop"] * self._has("torch")]
        options = ["--require-gpu", "-m", "gpu or cuda_arrays", "--continue-on-collection-errors"]
        if self._rehearsal:
            paths, options = ["tests/gpu/test_streams_and_graphs.py"], ["--virtual-arch", "90"]
        if self._has("xdist"):
            workers = min(os.cpu_count() or 1, _MOST_TEST_WORKERS)
            options += ["-n", str(workers), "--dist", "loadgroup"]
        pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-v", "--tb=short"]
        return self._commands({"tests.log": [*pytest, *options, *paths]})

    def _sanitizer(self) -> str:
        sanitizer = shutil.which("compute-sanitizer")
        if sanitizer is None:
            return "not run: compute-sanitizer, from the CUDA toolkit, is not on the PATH"
        script = self._folder / "self_test.py"
        script.write_text(_SELF_TEST)
        self_test = [*self._python, str(script), *["--lengths", "4"] * self._rehearsal]
        try:
            return self._commands(
                {
                    f"{tool}.log": [sanitizer, "--tool", tool, "--error-exitcode", "1", *self_test]
                    for tool in ("memcheck", "racecheck")
                }
            )
        finally:
            script.unlink()

    def _bench(self) -> str:
        options = ["--budget", str(SECONDS["bench"] - 25), "--mib", "256"]
        if self._rehearsal:
            options = ["--budget", "600", "--mib", "1", "--shapes", "2", "--lengths", "16"]
            options += ["--forms", "fft", "--dtypes", "complex64", "float32", "--peers", "cublas"]
        output = ["--require-gpu", "--output", str(self._folder / "bench")]
        return self._commands({"bench.log": [*self._python, "-m", "bench", *options, *output]})

    def _report(self) -> str:
        results = self._read("bench.json")
        text = verdicts.render(self._read("stages.json"), results)
        (self._folder / "report.md").write_text(text, "utf-8")
        if results:
            (self._folder / "bandwidth.svg").write_text(verdicts.plot(results), "utf-8")
        return "passed"

    def _commands(self, commands: dict[str, list[str]]) -> str:
        """Side by side, each into the log that names it."""
        environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
        outcomes = []
        with contextlib.ExitStack() as stack:
            processes = {}
            for log, command in commands.items():
                processes[log] = subprocess.Popen(
                    command,
                    cwd=ROOT,
                    env=environment,
                    stdout=stack.enter_context((self._folder / log).open("w")),
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
                stack.callback(_stop, processes[log])
            for log, process in processes.items():
                try:
                    if process.wait(max(0, self._deadline - time.monotonic())):
                        outcomes.append(f"failed: see {log}")
                except subprocess.TimeoutExpired:
                    outcomes.append(f"out of time: see {log}")
        return "; ".join(outcomes) or "passed"

    def _read(self, name: str) -> dict[str, dict[str, object]]:
        path = self._folder / name
        return dict(json.loads(path.read_text())) if path.exists() else {}

    @staticmethod
    def _has(module: str) -> bool:
        return importlib.util.find_spec(module) is not None


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With its workers, which would otherwise keep the GPU busy under the next stage."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.qualify", description=__doc__)
    parser.add_argument("folder", type=Path, help="for the results")
    parser.add_argument("--stages", nargs="+", choices=SECONDS, default=list(SECONDS))
    parser.add_argument(
        "--rehearse", action="store_true", help="a little of each stage, on the virtual GPU"
    )
    arguments = parser.parse_args(argv)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    qualification = Qualification(arguments.folder, arguments.rehearse)
    passed = [qualification.run(stage) for stage in arguments.stages]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
