"""Run a script or a module on the virtual GPU."""

from __future__ import annotations

import argparse
import runpy
import sys
from pathlib import Path

from . import install
from .devices import MODELS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.virtual_gpu", description=__doc__)
    parser.add_argument("--arch", type=int, default=90, choices=sorted(MODELS))
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--pool", action="store_true", help="keep CuPy's memory pool on")
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="module and arguments")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="script and arguments")
    options = parser.parse_args()
    command = (options.module or []) + options.script
    if not command:
        parser.error("give a script or -m module")

    install(options.arch, options.devices, pool=options.pool)
    sys.argv = command
    if options.module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = str(Path(command[0]).resolve().parent)
        runpy.run_path(command[0], run_name="__main__")


if __name__ == "__main__":
    main()
