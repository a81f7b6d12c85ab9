"""The line on which a search shows how it stands, and the figures in it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from fieldwarp.cli._progress import on_terminal

_UNITS = {"years": 365.25 * 86400, "days": 86400, "h": 3600, "min": 60, "s": 1}


@contextmanager
def status_line() -> Iterator[Callable[[str | None, float], None]]:
    """Yield a function that shows a status line, given the line and the elapsed seconds.

    None clears the line. A terminal redraws it in place, and a log gets a new line whenever the
    elapsed time has doubled.
    """
    if not on_terminal():
        due = 2.0

        def log(line: str | None, seconds: float) -> None:
            nonlocal due
            if line and seconds >= due:
                typer.echo(line, err=True)
                due = 2 * seconds

        yield log
        return

    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    live = Live(console=Console(stderr=True), transient=True, redirect_stdout=False)

    def draw(line: str | None, _: float) -> None:
        if line is None:
            live.stop()
        else:
            live.update(Text(line, no_wrap=True, overflow="ellipsis"))
            live.start(refresh=True)

    try:
        yield draw
    finally:
        live.stop()


def number(value: float) -> str:
    for prefix, size in {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}.items():
        if value >= size:
            return f"{value / size:,.1f} {prefix}"
    return f"{value:.0f}"


def duration(seconds: float) -> str:
    for unit, size in _UNITS.items():
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.2g} s" if seconds >= 0.01 else "under 0.01 s"
