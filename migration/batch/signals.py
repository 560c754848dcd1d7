"""Turns a signal into `SystemExit`, so that unfinished files are removed on the way out."""

import os
import signal
import sys
import threading
from types import FrameType

_SECONDS_TO_RETRY = 0.05


class ExitOnSignal:
    """The handler of a process that is ours. With `once`, a second signal does not cut the unwinding short.

    Attributes:
        received: The last signal, or None.
    """

    def __init__(self, *, once: bool = False) -> None:
        self.received: int | None = None
        self._once = once
        self._raised: SystemExit | None = None
        self._other_hook = sys.unraisablehook

    def install(self, *numbers: signal.Signals) -> None:
        for number in numbers:
            signal.signal(number, self._exit)
        sys.unraisablehook = self._retry

    def _exit(self, number: int, frame: FrameType | None) -> None:
        self.received = number
        if not (self._once and self._raised):
            self._raised = SystemExit(128 + number)
            raise self._raised

    def _retry(self, unraisable: "sys.UnraisableHookArgs") -> None:
        """Send the signal again if it came during a finalizer, where Python prints an exception and carries on.

        Importing TensorFlow runs thousands of those.
        """
        if self._raised is None or unraisable.exc_value is not self._raised:
            self._other_hook(unraisable)
            return
        self._raised = None
        timer = threading.Timer(_SECONDS_TO_RETRY, os.kill, (os.getpid(), self.received))
        timer.daemon = True
        timer.start()
