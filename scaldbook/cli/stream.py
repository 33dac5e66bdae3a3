"""Following the stream of a job that `scaldbook run` has started."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from tqdm import tqdm

from scaldbook.display.live import in_words
from scaldbook.display.text import printable

if TYPE_CHECKING:
    from scaldbook.dsl.stream_handle import StreamHandle

_LOOK_SECONDS, _LOG_SECONDS = 0.2, 60


class Interrupts:
    """A signal's handler. A second signal ends the process, which a checkpoint is made to bear."""

    def __init__(self) -> None:
        self.has_come = False

    def __call__(self, number: int, _: object) -> None:
        if self.has_come:
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)
        self.has_come = True


def follow_stream(handle: "StreamHandle", interrupts: Interrupts, drains: bool) -> None:
    """Until a signal, an error or, if it `drains`, the present end of its feeds. Then it stops it.

    A terminal has one line that changes. A log gets a line each minute, and at each new trouble.
    """
    logged, log_due = "", time.monotonic() + _LOG_SECONDS
    if drains:
        threading.Thread(target=_stop_once_drained, args=(handle,), daemon=True).start()
    with handle, tqdm(bar_format="{elapsed} {desc}", disable=None, leave=False) as line:
        while handle.status == "running" and not interrupts.has_come:
            progress, now = handle.progress, time.monotonic()
            line.set_description_str(said := printable(in_words(progress)))
            if line.disable and (now >= log_due or progress.trouble != logged):
                print(said, file=sys.stderr, flush=True)
                logged, log_due = progress.trouble, now + _LOG_SECONDS
            with suppress(TimeoutError):
                handle.wait(_LOOK_SECONDS)
        if interrupts.has_come:
            line.write("Stopping after this batch. Ctrl-C again ends it at once.", sys.stderr)


def _stop_once_drained(handle: "StreamHandle") -> None:
    with suppress(Exception):  # The command raises the stream's error.
        handle.drain().stop()
