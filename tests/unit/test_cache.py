from types import SimpleNamespace

from gpu_sip._core import cache


def test_eviction_spares_used_entries_and_other_devices(monkeypatch):
    monkeypatch.setattr(cache, "LIMIT_BYTES", 30)
    cache.clear_cache()
    for key, device in [("elsewhere", 1), ("used", 0), ("old", 0), ("newer", 0)]:
        cache.remember(key, device, SimpleNamespace(nbytes=10))
    cache.entries["used"].used = True
    cache.remember("newest", 0, SimpleNamespace(nbytes=10))
    assert set(cache.entries) == {"elsewhere", "used", "newer", "newest"}
    assert cache.cache_info() == {"gpu:0": (3, 30, 30), "gpu:1": (1, 10, 30)}
    cache.clear_cache()
