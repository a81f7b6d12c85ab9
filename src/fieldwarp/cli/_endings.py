"""How a command ends when it cannot finish."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import typer


@contextmanager
def tidy_endings() -> Iterator[None]:
    """Report a user's mistake in one line, and let SIGTERM and SIGHUP clean up as Ctrl-C does."""
    previous = {
        number: signal.signal(number, lambda number, _: sys.exit(128 + number))
        for number in (signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) is not signal.SIG_IGN  # This is how `nohup` works.
    }
    try:
        yield
    except SystemExit as ending:
        if ending.code == 128 + signal.SIGINT:  # Typer turns Ctrl-C into this status.
            tell("interrupted")
        raise
    except Exception as error:
        from fieldwarp import DeviceError, aes

        mistakes = OSError, ValueError, MemoryError, ImportError, DeviceError, aes.InvalidTag
        if not isinstance(error, mistakes):
            raise
        tell(cause_of(error))
        _drop_unwritable_output()
        sys.exit(1)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def cause_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"not enough memory. {error}".strip()
    return str(error)


def printable(text: str) -> str:
    """Escape control characters, so that a file name cannot break a line or steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def tell(message: str) -> None:
    typer.echo(f"fieldwarp: {printable(message)}", err=True)


def _drop_unwritable_output() -> None:
    """Close standard output if it cannot be flushed, or Python would report that again at exit."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            sys.stdout.close()
