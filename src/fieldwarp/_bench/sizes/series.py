"""How a kind of work is described, so that it can be timed at any size and from any memory."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from fieldwarp._backends.protocols import Shape
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Timing

#: Gives the peer's call, with all that it needs made beforehand.
Peer = Callable[[], AbstractContextManager[Callable[[], object]]]


class Case(NamedTuple):
    """The work at one size."""

    #: Arrays or matrices, on the device.
    inputs: Sequence[Any]
    #: Takes the inputs, any `out`, and the `device` that host data visits. Gives the call to time.
    bind: Callable[..., Callable[[], Any]]
    #: Of the call's result, on the device.
    is_right: Callable[[Any], bool]
    peers: Mapping[str, Peer]
    #: The shape of `out` if the call takes one, or else the size of the result that it allocates.
    out_shapes: Sequence[Shape] = ()
    new_bytes: int = 0


class Series(NamedTuple):
    name: str
    #: What a size counts.
    axis: str
    sizes: Sequence[int]
    case: Callable[[Rig, int], Case]
    unit: str
    #: For a size: the bytes or operations that the unit counts, and the bytes of the inputs.
    amount: Callable[[int], float]
    input_bytes: Callable[[int], int]
    #: Of the kernels alone, at a size.
    limit: Callable[[Rig, int], Timing]
    #: Whether to time it on pinned memory too.
    pinned: bool = False


def steps(first: int, factor: int, last: int) -> list[int]:
    """A geometric progression, whose last step may be shorter."""
    return [first, *steps(first * factor, factor, last)] if first < last else [last]
