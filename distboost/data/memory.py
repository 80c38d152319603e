"""Refusing at once what cannot fit in memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from distboost.types.errors import DistboostError

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
TRIFLE = 1 << 20


def require_memory(needed: int, what: str) -> None:
    """Refuse `what`, a phrase such as "x.npz: reading 60,000 rows", unless `needed` more bytes can be had."""
    if needed > TRIFLE and needed > (free := free_memory()):
        raise DistboostError(f"{what} needs {_in_words(needed)} of memory, but {_in_words(free)} are free")


def free_memory() -> int:
    """Give the least of what the machine, the process's control groups and its address-space limit have left."""
    import psutil

    room = [psutil.virtual_memory().available, *_cgroup_room()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - process.memory_info().vms)
    return max(0, min(room))


def _cgroup_room() -> Iterator[int]:
    """Yield the bytes left under each cap of the process's control groups."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller == "":
            root, cap, used, prefix = CGROUPS, "memory.max", "memory.current", ""
        elif controller == "memory":
            root, cap, used, prefix = CGROUPS / "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (root / level for level in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):  # a level without a cap has no such file, or says "max"
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                reclaimable = int(stat[f"{prefix}active_file"]) + int(stat[f"{prefix}inactive_file"])
                yield int((folder / cap).read_text()) - int((folder / used).read_text()) + reclaimable


def _in_words(size: int) -> str:
    return f"{size:,} bytes ({size / 1e9:,.1f} GB)" if size >= 1e8 else f"{size:,} bytes"
