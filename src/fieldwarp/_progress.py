"""How a long computation tells whoever started it how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[float], None] | None] = ContextVar("listener", default=None)


@contextmanager
def watching(listener: Callable[[float], None]) -> Iterator[None]:
    """Within this, each elimination calls the listener with estimates of the fraction done."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(fraction: float) -> None:
    if listener := _listener.get():
        listener(fraction)
