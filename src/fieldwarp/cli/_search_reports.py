"""What `fieldwarp vanity` prints: the odds, its progress and the keys."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from fieldwarp.cli._status import duration, number, status_line

if TYPE_CHECKING:
    from fieldwarp.vanity import Key, Search


class SearchReport:
    """The report of a search. Keys go to standard output, and the rest to standard error."""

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
        speed = f"at {number(search.rate)} keys/s on {search.device}"
        if self._by_strength:
            lines = [
                f"Odds: 1 in 2^n keys has strength n or more, its leading zero bits; {speed}",
                f"Expected strength after {duration(self._times['mean'])}:"
                f" median {self._strength(0.5)}, 95% at least {self._strength(0.95)}",
            ]
        else:
            times = ", ".join(f"{name} {duration(time)}" for name, time in self._times.items())
            odds = f"{float(1 / search.chance):,.2f}".removesuffix(".00")
            if search.chance < 1e-13:  # Beyond this, a float has no such digits.
                odds = f"{round(1 / search.chance):,}"
            lines = [f"Odds: 1 in {odds} keys", f"Expected time {speed}: {times}"]
        typer.echo("\n".join(lines), err=True)

    @contextmanager
    def watching(self) -> Iterator[Callable[["Search"], None]]:
        with status_line() as show:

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
        work = f"{number(search.tried)} tried in {duration(search.seconds)}, {number(rate)}/s"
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
