"""Taking shards on the host through a GPU's pipeline. The CPU's kernels divide their own work."""

from functools import partial
from typing import Any

import numpy as np

from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Transfer
from fieldwarp._backends.protocols.shards import Numbers
from fieldwarp._backends.rectangles import Line, cut
from fieldwarp._calls import Call, Work

# More shards than this cross the bus together, since each transfer has a cost.
_MOST_TRANSFERS = 512


def by_columns(call: Call, work: Work) -> None:
    """Have a GPU make the sums, a part of the columns at a time. The CPU does all else."""
    (targets,), (sources,), (recipe,) = work.outputs, work.inputs, work.options
    if call.worker is not CPU and len(recipe.sums):
        work = work._replace(options=[recipe.sums_alone if len(recipe.copies) else recipe])
        if len(sources) + len(recipe.sums) <= _MOST_TRANSFERS:
            # A shard in pinned memory then goes to the GPU from where it is.
            _in_pieces(call, work, [targets[i] for i in recipe.sums], list(sources))
        else:
            _in_stacks(call, work, recipe.sums)
        recipe = recipe.copies_alone
    CPU.shards.make(targets, sources, recipe)


def _in_stacks(call: Call, work: Work, sums: Numbers) -> None:
    """Send one array for each side. A side that is not one goes through a copy."""
    (targets,), (sources,) = work.outputs, work.inputs
    if isinstance(sources, list):
        sources = np.array([np.atleast_2d(shard) for shard in sources])
    is_direct = not isinstance(targets, list) and len(targets) == len(sums)
    made = targets if is_direct else CPU.empty((len(sums), *sources.shape[1:]))
    _in_pieces(call, work, made, sources)
    if not is_direct:
        for i, shard in zip(sums, made, strict=True):
            targets[i][...] = shard


def _in_pieces(call: Call, work: Work, targets: Any, sources: Any) -> None:
    (stripes, length), shards = np.atleast_2d(sources[0]).shape, len(targets) + len(sources)
    line, work = Line.to_share(shards, length), work._replace(outputs=[targets], inputs=[sources])

    def job(transfer: Transfer, part: slice) -> None:
        for at in line.rectangles(part.start // shards, part.stop // shards):
            work.run_part(call, transfer, partial(cut, at))

    call.run(job, stripes * line.pitch * shards, multiple=line.unit * shards, seconds=work.seconds)
