"""`fieldwarp vanity`."""

import json
import math
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fieldwarp
from fieldwarp.cli import _cluster
from fieldwarp.cli._options import Json, Scheduler, available, devices_option
from fieldwarp.cli._progress import on_terminal

if TYPE_CHECKING:
    from fieldwarp.vanity import Key, Search

# Listed without an import, which would load NumPy for `--help`.
_KINDS = pkgutil.iter_modules([str(Path(__file__).parents[1] / "vanity" / "_kinds")])
_UNITS = {"years": 365.25 * 86400, "days": 86400, "h": 3600, "min": 60, "s": 1}

KindName = Annotated[
    str, typer.Argument(metavar="KIND", help=f"One of {', '.join(kind.name for kind in _KINDS)}.")
]
Folder = Annotated[
    str, typer.Option("-o", metavar="DIR", help="Each key gets a new folder in this one.")
]
Prefixes = Annotated[
    list[str] | None,
    typer.Option(
        "--prefix",
        metavar="TEXT",
        help="How the address starts; repeat it to accept any of several. For ssh, what follows"
        " the 25 characters that every key starts with, which may be given too.",
    ),
]
Suffixes = Annotated[
    list[str] | None,
    typer.Option("--suffix", metavar="TEXT", help="How it ends, for solana, ssh and wireguard."),
]
IgnoreCase = Annotated[bool, typer.Option("--ignore-case", help="Accept letters in either case.")]
Count = Annotated[int, typer.Option("--count", metavar="N", help="How many keys to find.")]
Timeout = Annotated[
    float | None,
    typer.Option(
        "--timeout",
        metavar="SECONDS",
        help="Stop after this time. For yggdrasil without a prefix, keep the strongest address.",
    ),
]
FromSeed = Annotated[
    bool,
    typer.Option(
        "--from-seed",
        help="For onion, also write key.pem. That needs a seed, which the usual, much faster search"
        " does not have.",
    ),
]
Devices = Annotated[
    str,
    devices_option(
        "Where to search. auto takes a GPU only where that is faster, and all every GPU."
    ),
]
ShowSecret = Annotated[
    bool, typer.Option("--show-secret", help="Also print each secret key, in its text form.")
]


def vanity(
    kind: KindName,
    folder: Folder,
    prefixes: Prefixes = None,
    suffixes: Suffixes = None,
    ignore_case: IgnoreCase = False,
    count: Count = 1,
    timeout: Timeout = None,
    from_seed: FromSeed = False,
    show_secret: ShowSecret = False,
    device: Devices = "auto",
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Make fresh keys until the address has a wanted form."""
    from fieldwarp.vanity._keys import require_writable

    if suffixes and len(suffixes) > 1:
        raise ValueError("give --suffix only once")
    if folder in ("", "-"):
        raise ValueError("-o must name a folder; --show-secret prints the keys as well")
    options = {
        "prefix": prefixes or (),
        "suffix": suffixes[0] if suffixes else None,
        "ignore_case": ignore_case,
        "count": count,
        "timeout": timeout,
        "from_seed": from_seed,
    }
    with _search(kind, options, scheduler, device) as search:
        require_writable(folder)
        report = _Report(search, count, not (prefixes or suffixes), show_secret, as_json)
        report.announce()
        try:
            with report.watching() as watch:
                search.run(folder, progress=watch)
        except (KeyboardInterrupt, SystemExit, OSError):
            report.conclude()  # A key that could not be saved may still be shown.
            raise
    report.conclude()
    if len(search.keys) < count:
        raise ValueError(f"the time ran out with {len(search.keys)} of {count} found")


@contextmanager
def _search(
    kind: str, options: dict[str, Any], scheduler: str | None, device: str
) -> Iterator["Search"]:
    if _cluster.is_split(scheduler, device):
        with _cluster.workers(scheduler, device) as workers:
            yield fieldwarp.parallel.Search(kind, **options, **workers)
    else:
        yield fieldwarp.vanity.Search(kind, **options, device=available(device))


class _Report:
    """Results on standard output, and all else on standard error."""

    def __init__(
        self, search: "Search", count: int, by_strength: bool, show_secret: bool, as_json: bool
    ) -> None:
        self._search, self._count, self._by_strength = search, count, by_strength
        self._show_secret, self._as_json = show_secret, as_json
        self._printed = 0
        self._times = {
            name: search.expected_seconds(probability=probability)
            for name, probability in {"mean": None, "median": 0.5, "95%": 0.95}.items()
        }

    def announce(self) -> None:
        search = self._search
        speed = f"at {_number(search.rate)} keys/s on {search.device}"
        if self._by_strength:
            lines = [
                f"Odds: 1 in 2^n keys has strength n or more, its leading zero bits; {speed}",
                f"Expected strength after {_duration(self._times['mean'])}:"
                f" median {self._strength(0.5)}, 95% at least {self._strength(0.95)}",
            ]
        else:
            times = ", ".join(f"{name} {_duration(time)}" for name, time in self._times.items())
            odds = f"{float(1 / search.chance):,.2f}".removesuffix(".00")
            if search.chance < 1e-13:  # Beyond this, a float has no such digits.
                odds = f"{round(1 / search.chance):,}"
            lines = [f"Odds: 1 in {odds} keys", f"Expected time {speed}: {times}"]
        typer.echo("\n".join(lines), err=True)

    @contextmanager
    def watching(self) -> Iterator[Callable[["Search"], None]]:
        with _status_line() as show:

            def watch(search: "Search") -> None:
                if not self._as_json and not self._by_strength and self._printed < len(search.keys):
                    show(None, search.seconds)
                    self._print_new()
                show(self._status(), search.seconds)

            yield watch

    def conclude(self) -> None:
        search = self._search
        if self._as_json:
            report = {
                "device": search.device,
                "chance": None if self._by_strength else float(search.chance),
                "expected_seconds": self._times,
                "tried": search.tried,
                "hits": None if self._by_strength else search.hits,
                "seconds": search.seconds,
                "keys": [self._described(key) for key in search.keys],
            }
            typer.echo(json.dumps(report, indent=2))
        else:
            self._print_new()
        typer.echo(self._status(), err=True)

    def _print_new(self) -> None:
        for key in self._search.keys[self._printed :]:
            typer.echo(f"{key.address}\t{key.path or 'not saved'}")
            if self._show_secret:
                typer.echo(key.secret_text())
            self._printed += 1

    def _described(self, key: "Key") -> dict[str, Any]:
        public = {"address": key.address, "public_key": key.public_key.hex(), "path": str(key.path)}
        return public | ({"secret": key.secret_text()} if self._show_secret else {})

    def _status(self) -> str:
        search = self._search
        rate = search.tried / search.seconds if search.seconds else 0
        work = f"{_number(search.tried)} tried in {_duration(search.seconds)}, {_number(rate)}/s"
        if self._by_strength and search.keys:
            zeros = 256 - int.from_bytes(search.keys[0].public_key).bit_length()
            return f"Best strength {zeros}; {work}"
        if len(search.keys) < self._count and not self._by_strength:
            work += f", {float(search.tried * search.chance / self._count):.0%} of the mean work"
        return f"Found {len(search.keys)} of {self._count}; {work}"

    def _strength(self, probability: float) -> int:
        from fieldwarp.vanity._search import mean_hits_for

        tries = self._search.rate * self._times["mean"]
        return int(math.log2(min(max(tries / mean_hits_for(self._count, probability), 1), 2**255)))


@contextmanager
def _status_line() -> Iterator[Callable[[str | None, float], None]]:
    """Yields a function of a line, or None to clear it, and of the seconds that have passed.

    A terminal has the line redrawn. A log gets one whenever the time has doubled.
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


def _number(value: float) -> str:
    for prefix, size in {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}.items():
        if value >= size:
            return f"{value / size:,.1f} {prefix}"
    return f"{value:.0f}"


def _duration(seconds: float) -> str:
    for unit, size in _UNITS.items():
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.2g} s" if seconds >= 0.01 else "under 0.01 s"
