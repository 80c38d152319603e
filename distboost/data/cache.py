"""The user's folder of stores, which is bounded in size and safe to share between processes."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

CACHE_BYTES = 4 << 30
PATIENCE = 60  # seconds to wait for another process's build


def cache_folder() -> Path:
    """Name the folder of cached stores."""
    return user_cache_path("distboost") / "stores"


def build(entry: Path, size: int, write: Callable[[Path], None], is_good: Callable[[], bool]) -> None:
    """Have `write` make `entry`, of about `size` bytes, if there is room and no other process has just made it.

    Writers take turns; readers take no lock, and treat an entry that vanishes under them as a damaged one.
    """
    from filelock import FileLock

    if size > CACHE_BYTES:
        return
    entry.parent.mkdir(parents=True, exist_ok=True)
    draft = entry.parent / "draft"
    with FileLock(entry.parent / "lock", timeout=PATIENCE):
        if is_good():
            return
        for stale in (draft, entry):
            shutil.rmtree(stale, ignore_errors=True)
        _evict(entry.parent, CACHE_BYTES - size)
        if shutil.disk_usage(entry.parent).free < 2 * size:  # a cache must not be what fills the disk
            return
        try:
            write(draft)
            draft.rename(entry)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _evict(folder: Path, room: int) -> None:
    """Keep the most recently used entries that fit in `room` bytes."""
    for entry in sorted(folder.glob("*.zarr"), key=lambda path: path.stat().st_mtime, reverse=True):
        # A small file takes a whole block.
        room -= sum(max(4096, Path(at, name).stat().st_size) for at, _, names in os.walk(entry) for name in names)
        if room < 0:
            shutil.rmtree(entry, ignore_errors=True)
