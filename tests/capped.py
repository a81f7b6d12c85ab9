"""A child process with little memory, in which work that is not quick fails."""

import multiprocessing
import os
import resource
import signal
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

SPARE_BYTES = 256 << 20


class TooSlow(BaseException):
    pass


def process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


@contextmanager
def quickly(seconds=2):
    """For use in the child. The time is the processor's, so a busy machine fails nothing."""

    def stop(*_):
        raise TooSlow(f"it took more than {seconds} s")

    before = resource.getrlimit(resource.RLIMIT_AS)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    signal.signal(signal.SIGPROF, stop)
    resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_BYTES, before[1]))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, before)
