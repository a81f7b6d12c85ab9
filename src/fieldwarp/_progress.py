"""How a long computation tells whoever started it how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[float], None] | None] = ContextVar("listener", default=None)


@contextmanager
def watching(listener: Callable[[float], None]) -> Iterator[None]:
    """Within this, long operations call the listener with estimates of the fraction done."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(fraction: float) -> None:
    if listener := _listener.get():
        listener(fraction)


def in_steps(size: int, step: int) -> Iterator[slice]:
    """Parts of a range, each reported as it starts; or the whole, if nobody watches."""
    if size <= step or not _listener.get():
        yield slice(None)
        return
    for start in range(0, size, step):
        report_progress(start / size)
        yield slice(start, start + step)
