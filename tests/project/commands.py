"""Runs Python in a new process."""

import os
import subprocess
import sys
from pathlib import Path

from tests import virtual_gpu

ROOT = Path(__file__).parent.parent.parent
ON_GPU = ("-m", "tests.virtual_gpu") if virtual_gpu.installed() else ()


def python(*arguments, cwd=ROOT, status=0, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(cwd)} | environment,  # the package may not be installed
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def python_without_gpu(*arguments, **keywords):
    return python(*arguments, CUDA_VISIBLE_DEVICES="", **keywords)
