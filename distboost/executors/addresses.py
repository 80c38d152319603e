"""Whether a cluster is there, found out without Ray, which takes long to import and a minute to give up."""

import os
import socket
import sys
import tempfile
import threading
from pathlib import Path

ANSWER_SECONDS = 8.0

SETTINGS_FRAME = 4
GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, SETTINGS_FRAME, 0, 0, 0, 0, 0])
"""How HTTP/2 begins (RFC 9113, 3.4). Ray's head speaks gRPC, and so answers with its own settings."""


def cluster_file() -> Path:
    """Name the file in which `ray start` leaves the cluster's address."""
    usual = {"linux": os.environ.get("TMPDIR", "/tmp"), "darwin": "/tmp"}.get(sys.platform) or tempfile.gettempdir()
    return Path(os.environ.get("RAY_TMPDIR", usual), "ray", "ray_current_cluster")


def probe(address: str, seconds: float) -> str | None:
    """Say why no head answers at `address`, or give None if one does."""
    host, _, port = address.rpartition(":")
    if "://" in address:
        return "is a URL, but distboost runs on one of the cluster's own nodes"
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        return "is not an address"
    outcome: list[str | None] = [f"no Ray cluster answers within {seconds:g} s"]

    def greet() -> None:
        try:
            with socket.create_connection((host.strip("[]"), int(port)), 2 * seconds) as line:
                if os.environ.get("RAY_USE_TLS", "").lower() not in ("1", "true"):
                    line.sendall(GREETING)
                    with line.makefile("rb") as answer:  # Windows refuses MSG_WAITALL on a socket with a timeout
                        if answer.read(4)[3:] != bytes([SETTINGS_FRAME]):
                            raise OSError("something else does")
            outcome.append(None)
        except (OSError, UnicodeError) as error:
            outcome.append(f"no Ray cluster answers ({getattr(error, 'strerror', None) or error})")

    caller = threading.Thread(target=greet, daemon=True)  # a look-up of the host's name obeys no timeout
    caller.start()
    caller.join(seconds)
    return outcome[-1]
