"""Progress, shown on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def byte_progress(verb: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields the function to call with each number of bytes done. `total` may be unknown."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return

    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn(verb, markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(verb, total=total)
        yield lambda count: display.advance(task, count)
