"""The distboost command, slowed down so that a test can disturb it. SIGUSR1 ends the run 30 rounds later."""

import os
import signal
import sys
import time
from contextlib import contextmanager
from dataclasses import replace

from distboost import api
from distboost.cli import main as cli, terminal
from distboost.executors.ray import handles

watching = terminal.Terminal.watching


@contextmanager
def paced(self, training, time_limit):
    def end_soon(*_):
        training.settings = replace(training.settings, rounds=max(len(training.history), training.replayed) + 30)

    def slowly(history, search):
        time.sleep(0.01)
        return choose(history, search)

    choose, training.learner.choose = training.learner.choose, slowly
    signal.signal(signal.SIGUSR1, end_soon)
    with watching(self, training, time_limit) as draw:
        yield draw


terminal.Terminal.watching, terminal.LINE_SECONDS, api.CHECKPOINT_SECONDS = paced, 0.1, 0.1
handles.HEARTBEAT_SECONDS, handles.HUNG_SECONDS = 0.5, float(os.environ.get("HUNG_SECONDS", handles.HUNG_SECONDS))
sys.exit(cli.main())
