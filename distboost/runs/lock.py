"""The lock that keeps a second trainer out of a run's folder, and that no dead trainer can keep."""

import errno
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

from distboost.types.errors import DistboostError

LOCK, LEASE = ".lock", ".lease"
LEASE_SECONDS = 30.0
NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)


def acquire_lock(folder: Path, say: Callable[[str], None]) -> AbstractContextManager[object]:
    """Take the system's lock on `folder`, which ends with its holder; or a lease, where the system has none."""
    try:
        # filelock's own fallback never expires, and only the holder's host can tell that the holder is dead.
        return FileLock(folder / LOCK, fallback_to_soft=False).acquire(blocking=False)
    except Timeout as error:
        raise DistboostError(f"{folder}: another trainer is using this folder; stop it, or wait for its end") from error
    except OSError as error:
        if error.errno not in NO_FLOCK:
            raise
    return _acquire_lease(folder, say)


def _acquire_lease(folder: Path, say: Callable[[str], None]) -> AbstractContextManager[object]:
    """Take a lease, which its holder renews. One that is seen to stay unrenewed is taken over."""
    lease = SoftFileLease(folder / LEASE, lease_duration=LEASE_SECONDS)
    with suppress(Timeout):
        return lease.acquire(blocking=False)
    say(f"{folder} is locked. Waiting {LEASE_SECONDS:g} s to see whether its trainer is still alive.")
    try:
        return lease.acquire(timeout=1.2 * LEASE_SECONDS, poll_interval=LEASE_SECONDS / 30)
    except Timeout as error:
        raise DistboostError(
            f"{folder}: another trainer is using this folder; stop it, or if there is none, delete {folder / LEASE}"
        ) from error
