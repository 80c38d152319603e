"""Ctrl-C and SIGTERM: both end a command as a KeyboardInterrupt does, wherever they land."""

import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from threading import Timer
from typing import Any

RETRY_SECONDS = 0.05


def run_interruptibly(command: Callable[[], None]) -> int:
    """Run `command`, and give the exit status: 0, or 128 plus the number of the signal that stopped it."""
    received: list[int] = []
    usual_hook = sys.unraisablehook

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def repeat_if_lost(unraisable: Any) -> None:
        """Send the signal again if it landed where Python drops exceptions: in a finaliser, or a callback from C."""
        if not received:
            usual_hook(unraisable)
        elif unraisable.exc_type is KeyboardInterrupt:
            retry = Timer(RETRY_SECONDS, signal.raise_signal, received[-1:])
            undo.callback(retry.cancel)
            retry.start()

    try:
        with ExitStack() as undo:
            for number in signal.SIGINT, signal.SIGTERM:
                undo.callback(signal.signal, number, signal.signal(number, interrupt))
            undo.callback(setattr, sys, "unraisablehook", usual_hook)
            sys.unraisablehook = repeat_if_lost
            command()
    except KeyboardInterrupt:
        return 128 + (received[-1] if received else signal.SIGINT)
    except Exception:
        if not received:
            raise
        return 128 + received[-1]  # a library has turned the interrupt into an error of its own
    return 0
