"""Splitting a job over the cores. The kernels release the GIL, so Python threads are enough."""

import math
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache

# A share must be worth several times the cost of handing it to a thread.
_LEAST_SHARE_SECONDS = 250e-6
# Python sees Ctrl-C only between calls of a kernel, so long work goes in rounds of about this.
ROUND_SECONDS = 0.1


def thread_count() -> int:
    """FIELDWARP_THREADS, or else the number of cores that this process may use."""
    if setting := os.environ.get("FIELDWARP_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"FIELDWARP_THREADS must be a positive integer, not {setting!r}")
        return int(setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="fieldwarp")


os.register_at_fork(after_in_child=_pool.cache_clear)


def split(job: Callable[[slice], object], size: int, *, multiple: int, seconds: float) -> None:
    """Call `job` on slices that cover range(size), each starting at a multiple of `multiple`.

    `seconds` is roughly what one thread would need for all of it.
    """
    worthwhile = int(seconds / _LEAST_SHARE_SECONDS)
    if worthwhile < 2:
        job(slice(0, size))
        return
    threads = min(worthwhile, thread_count())
    rounds = math.ceil(seconds / (threads * ROUND_SECONDS))
    share = -(-size // (threads * rounds * multiple)) * multiple
    parts = [slice(start, start + share) for start in range(0, size, share)]
    for first in range(0, len(parts), threads):
        _run_together(job, parts[first : first + threads])


def _run_together(job: Callable[[slice], object], parts: list[slice]) -> None:
    futures: list[Future[object]] = []
    try:
        # Once the interpreter has begun to shut down, a pool takes no more work.
        with suppress(RuntimeError):
            for part in parts[1:]:
                futures.append(_pool().submit(job, part))
        for part in (parts[0], *parts[1 + len(futures) :]):
            job(part)
    finally:
        wait(futures)
    for future in futures:
        future.result()
