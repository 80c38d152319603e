"""A checksum of distboost's own source code."""

import zlib
from pathlib import Path


def source_checksum(*packages: str) -> str:
    """Hash every Python file of these subpackages, where "." stands for all of distboost."""
    root = Path(__file__).parents[1]
    files = [path for package in packages for path in sorted((root / package).rglob("*.py"))]
    return f"{zlib.crc32(b''.join(map(Path.read_bytes, files))):08x}"
