"""Splitting a job over the cores. The kernels release the GIL, so Python threads are enough."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

# A share must be worth several times the cost of handing it to a thread.
_LEAST_SHARE_SECONDS = 250e-6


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
    share = -(-size // (min(worthwhile, thread_count()) * multiple)) * multiple
    own, *others = (slice(start, start + share) for start in range(0, size, share))
    futures = [_pool().submit(job, part) for part in others]
    try:
        job(own)
    finally:
        wait(futures)
    for future in futures:
        future.result()
