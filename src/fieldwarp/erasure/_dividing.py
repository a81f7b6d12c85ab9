"""Dividing the work on host shards among threads, or into the pieces of a GPU's pipeline.

All shards are cut alike, along their stripes laid end to end.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Transfer
from fieldwarp._backends.protocols.shards import RUN
from fieldwarp._calls import Call, Work

#: Some stripes, and some columns of them.
Rectangle = tuple[slice, slice]

# Stripes up to this size are never cut, and others only at multiples of a page.
_LONGEST_WHOLE_STRIPE, _PAGE = 256 << 10, 4096
# More shards than this are cut more finely, and cross the bus together.
_MANY_SHARDS, _FINE_CUT = 512, 512


def by_columns(call: Call, work: Work) -> None:
    """Run the kernel on parts of the columns."""
    if call.worker is CPU:
        _in_parts(call, work)
        return
    (targets,), (sources,), (recipe,) = work.outputs, work.inputs, work.options
    # Copies need not cross the bus.
    if len(recipe.sums):
        work = work._replace(options=[recipe.sums_alone if len(recipe.copies) else recipe])
        if len(sources) + len(recipe.sums) <= _MANY_SHARDS:
            # A shard in pinned memory then goes to the GPU from where it is.
            sums = [targets[i] for i in recipe.sums]
            _in_parts(call, work._replace(outputs=[sums], inputs=[list(sources)]))
        else:
            _in_stacks(call, work, targets, recipe.sums)
    CPU.shards.make(targets, sources, recipe.copies_alone)


def _in_stacks(call: Call, work: Work, targets: Any, sums: Any) -> None:
    """Run the kernel on one array for each side. A side that is none goes through a copy."""
    (sources,) = work.inputs
    if isinstance(sources, list):
        sources = np.array([np.atleast_2d(shard) for shard in sources])
    is_direct = not isinstance(targets, list) and len(targets) == len(sums)
    made = targets if is_direct else CPU.empty((len(sums), *sources.shape[1:]))
    _in_parts(call, work._replace(outputs=[made], inputs=[sources]))
    if not is_direct:
        for i, shard in zip(sums, made, strict=True):
            targets[i][...] = shard


def _in_parts(call: Call, work: Work) -> None:
    (targets,), (sources,) = work.outputs, work.inputs
    (stripes, length), shards = np.atleast_2d(sources[0]).shape, len(targets) + len(sources)
    unit = _PAGE if shards <= _MANY_SHARDS else _FINE_CUT
    is_whole = length <= max(_LONGEST_WHOLE_STRIPE // shards, _FINE_CUT)
    pitch = pitch_of(length, is_whole)

    def job(transfer: Transfer, part: slice) -> None:
        for at in rectangles(part.start // shards, part.stop // shards, pitch, length):
            work.run_part(call, transfer, partial(cut, at))

    multiple = shards * (pitch if is_whole else unit)
    call.run(job, stripes * pitch * shards, multiple=multiple, seconds=work.seconds)


def pitch_of(length: int, is_whole: bool) -> int:
    """Return how far apart stripes are laid. If they are cut, that must be between their runs."""
    return length if is_whole else length + -length % RUN


def rectangles(start: int, stop: int, pitch: int, length: int) -> Iterator[Rectangle]:
    """Cover a range of stripes that are laid `pitch` apart, with whole stripes and parts of one."""
    while start < stop:
        stripe, column = divmod(start, pitch)
        count = 1 if column else max((stop - start) // pitch, 1)
        width = min(pitch - column, stop - start)
        yield slice(stripe, stripe + count), slice(column, min(column + width, length))
        start += count * width


def cut(at: Rectangle, shards: Any) -> Any:
    """Return a rectangle of each shard. A flat shard has only the columns."""
    if isinstance(shards, list):
        return [shard[at[-shard.ndim :]] for shard in shards]
    return shards[:, *at[1 - shards.ndim :]]
