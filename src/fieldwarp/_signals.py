"""Deferring signals that would stop a search, until what it found is saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def held_signals() -> Iterator[list[int]]:
    """Hold back SIGINT, SIGTERM and SIGHUP, and yield the list of those received so far.

    The first of them takes its usual effect when the block ends.
    """
    received: list[int] = []
    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    previous = signal.signal(number, lambda sent, _: received.append(sent))
                    handlers.callback(signal.signal, number, previous)
        yield received
    if received:
        signal.raise_signal(received[0])
