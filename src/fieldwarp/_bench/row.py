"""One line of the benchmark. Everything in it is the time that the same work takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_SCALES = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}


class Timing(NamedTuple):
    name: str
    seconds: float


class Scale(NamedTuple):
    """How a time is shown: in "ms", or as a rate such as "GB/s" of `amount` bytes or operations."""

    unit: str
    amount: float = 0

    def figure(self, seconds: float) -> float:
        return seconds * 1e3 if self.unit == "ms" else self.amount / seconds / _SCALES[self.unit[0]]

    def seconds(self, figure: float) -> float:
        # A rate and its time are each the same constant over the other.
        return figure / 1e3 if self.unit == "ms" else self.figure(figure)


class Memory(NamedTuple):
    """In bytes: the most that a call held, its operands included, and the most that it may."""

    peak: int
    bound: int

    def report(self) -> dict[str, Any]:
        return {"peak": self.peak, "bound": self.bound, "met": self.peak <= self.bound}


class Point(NamedTuple):
    """Where a row lies in a series of sizes."""

    series: str
    #: What the size counts.
    axis: str
    size: int
    #: Where the data is before and after the call.
    data: str


@dataclass(frozen=True)
class Row:
    work: str
    device: str
    scale: Scale
    seconds: float
    #: The time if nothing but the operation that bounds the work had to be done.
    limit: Timing | None
    #: The seconds that each other library takes on one CPU thread, or that a baseline of ours does.
    peers: Mapping[str, float] = field(default_factory=dict)
    #: The most seconds that the project accepts.
    bar: float | None = None
    memory: Memory | None = None
    point: Point | None = None

    def report(self) -> dict[str, Any]:
        figure, seconds, limit, bar = self.scale.figure, self.seconds, self.limit, self.bar
        return {
            "work": self.work,
            "device": self.device,
            "figure": figure(seconds),
            "unit": self.scale.unit,
            "seconds": seconds,
            "bar": None if bar is None else {"figure": figure(bar), "met": seconds <= bar},
            "limit": limit
            and {
                "name": limit.name,
                "figure": figure(limit.seconds),
                "share": limit.seconds / seconds,
            },
            "memory": self.memory and self.memory.report(),
            "point": self.point and self.point._asdict(),
            "peers": [
                {"name": name, "figure": figure(theirs), "speedup": theirs / seconds}
                for name, theirs in self.peers.items()
            ],
        }
