"""Where the kernels' sources and their compiled forms are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel has the sources inside the package; a checkout has them beside it.
SOURCES = (_PACKAGE if (_PACKAGE / "cuda_src").is_dir() else _PACKAGE.parent) / "cuda_src"


def cache_directory() -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    chosen = os.environ.get("GPU_SIP_CACHE_DIR") or os.path.join(user_cache, "gpu_sip")
    return Path(os.path.expanduser(chosen))
