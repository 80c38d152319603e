"""Finding a cluster and checking that it answers, without Ray, which is slow to import and to give up."""

import os
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from distboost.types.errors import DistboostError

ANSWER_SECONDS = 8.0
"""The time that a head has to answer."""

SETTINGS_FRAME = 4
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, SETTINGS_FRAME, 0, 0, 0, 0, 0])
"""How HTTP/2 begins (RFC 9113, 3.4). Ray's head speaks gRPC, and so answers with its own settings."""


def cluster_file() -> Path:
    """Name the file in which `ray start` leaves the cluster's address."""
    usual = {"linux": os.environ.get("TMPDIR", "/tmp"), "darwin": "/tmp"}.get(sys.platform) or tempfile.gettempdir()
    return Path(os.environ.get("RAY_TMPDIR", usual), "ray", "ray_current_cluster")


def started_address() -> tuple[str, Path] | None:
    """Give the address that `ray start` left on this machine, and the file that holds it.

    A running node that was given `--temp-dir` goes before the usual file, which may be stale. If RAY_TMPDIR is
    set, no other folder is tried.
    """
    moved = [] if "RAY_TMPDIR" in os.environ else _raylet_folders()
    for file in [*(folder / cluster_file().name for folder in moved), cluster_file()]:
        with suppress(OSError):  # a program's private `ray.init` leaves no file
            if address := file.read_text(errors="replace").strip():
                return address, file
    return None


def raylets() -> list[Any]:
    """List the processes of this machine's Ray nodes."""
    import psutil

    return [process for process in psutil.process_iter(["name"]) if process.info["name"] in ("raylet", "raylet.exe")]


def _raylet_folders() -> list[Path]:
    """List the temporary folders of the nodes that this user runs here, the newest first."""
    import psutil

    found = []
    for raylet in raylets():
        with suppress(psutil.Error):
            if raylet.username() == psutil.Process().username():
                folders = [word.partition("=")[2] for word in raylet.cmdline() if word.startswith("--temp_dir=")]
                found += [(raylet.create_time(), Path(folder)) for folder in folders]
    return [folder for _, folder in sorted(found, reverse=True)]


def check_head(address: str) -> None:
    """Stop the run if the head is lost. Ray itself would wait a minute for it, and then end the process."""
    if failure := probe(address, ANSWER_SECONDS):
        raise DistboostError(f"{address}: the head is lost: {failure}")


def probe(address: str, seconds: float) -> str | None:
    """Say why no head answers at `address`, or give None if one does."""
    host, _, port = address.rpartition(":")
    if "://" in address:
        return "is a URL, but distboost runs on one of the cluster's own nodes, and not through Ray Client"
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        return "is not an address"
    outcome: list[str | None] = [f"no Ray cluster answers within {seconds:g} s"]

    def connect() -> None:
        try:
            with socket.create_connection((host.strip("[]"), int(port)), 2 * seconds) as connection:
                if os.environ.get("RAY_USE_TLS", "").lower() not in ("1", "true"):
                    connection.sendall(HTTP2_PREFACE)
                    with connection.makefile("rb") as answer:  # Windows refuses MSG_WAITALL on a socket with a timeout
                        if answer.read(4)[3:] != bytes([SETTINGS_FRAME]):
                            raise OSError("something else does")
            outcome.append(None)
        except (OSError, UnicodeError) as error:
            outcome.append(f"no Ray cluster answers ({getattr(error, 'strerror', None) or error})")

    thread = threading.Thread(target=connect, daemon=True)  # a look-up of the host's name obeys no timeout
    thread.start()
    thread.join(seconds)
    return outcome[-1]
