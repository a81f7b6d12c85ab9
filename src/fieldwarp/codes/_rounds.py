"""Trials in rounds that are short enough for Ctrl-C, and the tally of what they have found."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fieldwarp._backends import costs
from fieldwarp._backends.protocols import Device
from fieldwarp._backends.protocols.distance import MOST_COLUMNS
from fieldwarp.codes._sides import Side
from fieldwarp.codes._trials import Trials

# The first rounds are short, since a low ceiling from them speeds up the rest.
_GROWTH = 16


class Tally(NamedTuple):
    """What some trials have found. Adding two gives the same, however the trials were split."""

    #: The least weight, the number of the first side that has it, and that side's first such trial.
    weight: int = MOST_COLUMNS + 1
    side: int = 0
    trial: int = 0
    #: So many of that side's trials have this weight.
    hits: int = 0
    #: So many trials were done on each side.
    trials: int = 0

    def joined(self, other: "Tally") -> "Tally":
        best, worse = sorted([self, other])
        hits = best.hits + worse.hits * ((best.weight, best.side) == (worse.weight, worse.side))
        return best._replace(hits=hits, trials=self.trials + other.trials)


class Rounds:
    """The trials of all sides on one device."""

    def __init__(self, sides: Sequence[Side], device: Device) -> None:
        self.device, self._sides = device, [Trials(side, device) for side in sides]
        with device.activate():
            self._at_once = max(side.at_once for side in self._sides)
        #: The next round takes so many trials of each side.
        self.size = self._at_once

    def run(self, trials: range, known: int) -> Tally:
        """Run some of the first trials. A weight above the `known` one may come out too low."""
        trials, start, tally = trials[: self.size], time.perf_counter(), Tally()
        with self.device.activate():
            for number, side in enumerate(self._sides):
                weights = side.weights(trials, min(known, tally.weight) + 1)
                first = int(weights.argmin())
                hits = int(np.count_nonzero(weights == weights[first]))
                tally = tally.joined(Tally(int(weights[first]), number, trials[first], hits))
        if len(trials) == self.size:
            growth = min(costs.LONGEST_PART / (time.perf_counter() - start), _GROWTH)
            self.size = max(int(self.size * growth) // self._at_once, 1) * self._at_once
        return tally._replace(trials=len(trials))
