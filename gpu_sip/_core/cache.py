"""The cache of executors, bounded in bytes for each device."""

import os
import threading
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpu_sip._core.operands import HOST

LIMIT_BYTES = 64 << 20


class CacheInfo(NamedTuple):
    """What the cache holds for one device."""

    plans: int
    bytes: int
    limit_bytes: int


@dataclass(slots=True)
class Entry:
    executor: Any  # an Executor or a connector's Job: it has `nbytes`
    used: bool = False  # since eviction last passed over it


@dataclass
class _Shelf:
    keys: deque[Hashable] = field(default_factory=deque)  # oldest first
    nbytes: int = 0


# A hit is one look-up and one flag, with no lock. Only `remember` and `clear_cache` change it.
entries: dict[Hashable, Entry] = {}
_shelves: dict[int, _Shelf] = {}
_lock = threading.Lock()
# Or a child could inherit the lock from a thread that it does not have.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def remember(key: Hashable, device: int, executor: Any) -> None:
    """Add an entry, evicting the oldest that have not been used again."""
    with _lock:
        if key in entries:
            return
        shelf = _shelves.setdefault(device, _Shelf())
        while shelf.keys and shelf.nbytes + executor.nbytes > LIMIT_BYTES:
            oldest = shelf.keys.popleft()
            if entries[oldest].used:
                entries[oldest].used = False
                shelf.keys.append(oldest)
            else:
                shelf.nbytes -= entries.pop(oldest).executor.nbytes
        entries[key] = Entry(executor)
        shelf.keys.append(key)
        shelf.nbytes += executor.nbytes


def cache_info() -> dict[str, CacheInfo]:
    """The cached plans of each device that has any, under "host", "gpu:0", "gpu:1" and so on."""
    with _lock:
        return {
            "host" if device == HOST else f"gpu:{device}": CacheInfo(
                len(shelf.keys), shelf.nbytes, LIMIT_BYTES
            )
            for device, shelf in sorted(_shelves.items())
        }


def clear_cache() -> None:
    """Drop every cached plan. Plans that you hold stay valid, and nothing is recompiled."""
    with _lock:
        entries.clear()
        _shelves.clear()
