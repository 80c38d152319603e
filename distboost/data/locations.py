"""Where a store lies: in a folder, or at a URL."""

import re
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from distboost.types.errors import DistboostError

Location = Path | str
"""A folder as a `Path`, or a URL as text."""

URL = re.compile(r"(s3a?|gs|az|abfss?|https?):[/\\]+(.*?)/*")  # Path() leaves one slash of the two


def is_url(name: str | PathLike[str]) -> bool:
    """Tell whether the name of some data is a URL, such as s3://bucket/big.zarr."""
    return bool(URL.fullmatch(str(name)))


def as_location(name: str | PathLike[str]) -> Location:
    """Read the user's name for a file, a folder or a URL."""
    match = URL.fullmatch(str(name))
    return f"{match[1]}://" + match[2].replace("\\", "/") if match else Path(name).expanduser()


def zarr_store(location: Location) -> Any:
    """Give what zarr opens."""
    from zarr.storage import ObjectStore

    return location if isinstance(location, Path) else ObjectStore(_remote(location))


def read_bytes(location: Location, key: str) -> bytes | None:
    """Read one file of a store, without the GIL. Gives None if there is no such file."""
    remote = None if isinstance(location, Path) else _remote(location)
    try:
        return Path(location, key).read_bytes() if remote is None else bytes(remote.get(key).bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except Exception as error:  # obstore's errors share no class with Python's
        raise DistboostError(f"{location}: cannot be read: {cause(error)}") from error


def children(location: Location) -> set[str]:
    """List the names at the top of a store."""
    if isinstance(location, Path):
        return {child.name for child in location.iterdir()} if location.exists() else set()
    listing = _remote(location).list_with_delimiter()
    return {*listing["common_prefixes"], *(item["path"] for item in listing["objects"])} - {""}


def cause(error: Exception) -> str:
    """Put a library's error into one short line."""
    words = str(getattr(error, "strerror", None) or error).partition("Debug source:")[0].split()
    return " ".join(words)[:400] or type(error).__name__


@cache
def _remote(url: str) -> Any:
    try:
        from obstore.store import from_url
    except ImportError as error:
        raise DistboostError(f"{url}: a store at a URL needs an extra: pip install 'distboost[s3]'") from error
    try:
        return from_url(url, client_options={"allow_http": True})  # plain HTTP only if the user's endpoint says so
    except Exception as error:
        raise DistboostError(f"{url}: cannot be opened: {cause(error)}") from error
