"""Finding the worst step near one random shape. A step makes one size up to a tenth larger."""

import math
from copy import copy, deepcopy
from functools import cache
from typing import NamedTuple

import numpy as np

from fieldwarp._backends.protocols import Shape
from fieldwarp._bench.rig import Pace, Rig
from fieldwarp._bench.shapes.jobs import Job

_PACE = Pace(burst_seconds=0, most_bursts=2, most_seconds=0.05)
# Shorter work is mostly overhead, and the shapes that are drawn take up to the second time.
_LEAST_SECONDS, _MOST_SECONDS = 1e-3, 8e-3
# Each size is followed through so many steps, which about double it.
_STEPS = 8
# A step that seems this bad is timed again, in turns, since a busy machine fakes cliffs.
_SUSPECT, _TURNS = 1.5, 3


class Step(NamedTuple):
    title: str
    before: float
    after: float

    def slowdown(self) -> float:
        return self.after / self.before


class Search:
    def __init__(self, rig: Rig, job: Job, rng: np.random.Generator) -> None:
        self._rig, self._job, self._rng = rig, job, rng
        self._most_bytes = rig.choose(gpu=1 << 30, cpu=1 << 25, quick=1 << 9)
        self._least_seconds = 0 if rig.quick else _LEAST_SECONDS
        self._seconds, self._inputs = cache(self._time), rng.spawn(1)[0]

    def worst_step(self) -> Step | None:
        sizes = self._draw()
        steps = [step for axis in range(len(sizes)) for step in self._steps_along(sizes, axis)]
        long_enough = [step for step in steps if step.after >= self._least_seconds]
        return max(long_enough, key=Step.slowdown, default=None)

    def _draw(self) -> Shape:
        """Grow a small shape until it takes long enough.

        Each size grows at a random pace of its own, which is what makes stacks of tiny matrices,
        and thin, wide and square ones. Half of the shapes are round, as users' often are.
        """
        rng, count = self._rng, self._job.title.count("{}")
        is_round, paces = rng.random() < 0.5, rng.dirichlet([1] * count)
        paces[0] *= rng.random() < 0.6  # The others are single matrices.
        sizes = (1, *map(int, 2 ** rng.uniform(0, 3, count - 1)))
        if is_round:
            sizes = tuple(1 << size.bit_length() - 1 for size in sizes)
        seconds = _LEAST_SECONDS * (_MOST_SECONDS / _LEAST_SECONDS) ** rng.random()
        doublings = 0
        while paces.any():
            axis = rng.choice(count, p=paces / paces.sum())
            larger = _with(sizes, axis, 2 * sizes[axis] + (not is_round) * int(rng.integers(2)))
            if not self._job.fits(larger, self._most_bytes // 2):
                paces[axis] = 0
                continue
            if not doublings:  # A doubling at most quadruples the time, so few need the clock.
                doublings = math.ceil(math.log(seconds / self._seconds(sizes), 4))
                if doublings <= 0 and not self._rig.quick:
                    break
            sizes, doublings = larger, max(doublings - 1, 0)
        return sizes

    def _steps_along(self, sizes: Shape, axis: int) -> list[Step]:
        """Return the first step, and the worst of the next few, which bisection finds."""
        ladder = [sizes]
        while len(ladder) <= _STEPS and (tenth := ladder[-1][axis] // 10):
            larger = _with(sizes, axis, ladder[-1][axis] + tenth)
            if not self._job.fits(larger, self._most_bytes):
                break
            ladder.append(larger)
        if len(ladder) < 2:
            return []
        first = self._step(*ladder[:2])
        while len(ladder) > 2:
            middle = len(ladder) // 2
            halves = ladder[: middle + 1], ladder[middle:]
            ladder = max(halves, key=lambda half: self._seconds(half[-1]) / self._seconds(half[0]))
        return [first, self._step(*ladder)]

    def _step(self, smaller: Shape, larger: Shape) -> Step:
        sizes = (a if a == b else f"{a}..{b}" for a, b in zip(smaller, larger, strict=True))
        step = Step(self._job.title.format(*sizes), self._seconds(smaller), self._seconds(larger))
        for _ in range(0 if self._rig.quick else _TURNS):
            if step.slowdown() > _SUSPECT:
                before, after = self._time(smaller), self._time(larger)
                step = Step(step.title, min(before, step.before), min(after, step.after))
        return step

    def _time(self, sizes: Shape) -> float:
        # All sizes draw the same inputs, since the time can depend on the values in a tiny operand.
        rig = copy(self._rig)
        rig.rng = deepcopy(self._inputs)
        case = self._job.prepare(rig, sizes)
        seconds, result = self._rig.time(case.call, _PACE)
        self._rig.require(case.is_right(result), self._job.title.format(*sizes))
        return seconds


def _with(sizes: Shape, axis: int, size: int) -> Shape:
    return (*sizes[:axis], size, *sizes[axis + 1 :])
