"""A search for cliffs: random shapes at which a slightly larger input takes much longer."""

import time
from collections.abc import Iterator
from copy import copy

from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Aim, Row, Scale, Timing
from fieldwarp._bench.shapes import jobs
from fieldwarp._bench.shapes.search import Search, Step

_SHOWN = 10
_MOST_SLOWDOWN = Aim(2)


def rows(rig: Rig) -> Iterator[Row]:
    """Yield the worst step of each of the worst draws."""
    if rig.is_cpu and rig.threads == 1 and not rig.quick:
        rig = copy(rig)
        rig.clock = time.thread_time  # Waiting for a busy core would look like a step.
    draws = rig.rng.spawn(rig.choose(gpu=60, cpu=60, quick=3))
    steps = [Search(rig, jobs.draw(rng), rng).worst_step() for rng in draws]
    for step in sorted(filter(None, steps), key=Step.slowdown, reverse=True)[:_SHOWN]:
        scale = Scale("x", step.before)
        aims = (None, None) if rig.quick else _MOST_SLOWDOWN.map(scale.seconds)
        work = f"{step.title}, from {1e3 * step.before:.3g} ms"
        yield Row(work, rig.name, scale, step.after, Timing("as before", step.before), {}, *aims)
