"""A distance search whose trials are shared out in ranges, which any worker may take."""

import time
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any, NamedTuple

from fieldwarp._backends import choose_device
from fieldwarp._matrix import Matrix
from fieldwarp._matrix.galois_arrays import also_on_galois
from fieldwarp._progress import report_progress
from fieldwarp.codes import _distance
from fieldwarp.codes._rounds import Rounds, Tally
from fieldwarp.codes._sides import Side
from fieldwarp.parallel._workers import Devices, Workers, result_of

# A task is meant to take so many rounds. A slower worker hands back the rest after this long.
_ROUNDS_OF_A_TASK, _MOST_TASK_SECONDS = 4, 1.0
# Tasks that are under way get this long to finish once the time is up.
_LAST_SECONDS = 3.0


@also_on_galois
def distance_bound(
    H: Matrix,
    Hz: Any = None,
    *,
    trials: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    executor: Any = None,
    device: Devices = None,
) -> _distance.Bound:
    """Return what `codes.distance_bound` does, with the trials split over devices or workers.

    This process repeats the best trial, and checks its word.

    >>> fw.parallel.distance_bound([[1, 1, 0], [0, 1, 1]], trials=5, seed=1, device="cpu")
    <Bound: distance <= 3, an upper bound, met in 5 of 5 trials with seed 1>
    """
    options: dict[str, Any] = {"trials": trials, "seconds": seconds, "seed": seed}
    return DistanceSearch(H, Hz, executor=executor, device=device, **options).run()


class _Done(NamedTuple):
    device: str
    #: This is of the task's first trials, which may not be all of them.
    tally: Tally
    #: So many trials suit a round on that device.
    round_size: int


class DistanceSearch(_distance.DistanceSearch):
    def __init__(self, H: Any, Hz: Any, *, executor: Any = None, **options: Any) -> None:
        super().__init__(H, Hz, **options)
        self._executor = executor

    def rounds(self) -> Generator[None]:
        # When the time is up, gaps are still filled, so that the trials done are the first ones.
        fresh, gaps, size = self._wanted, list[range](), 1
        end = time.monotonic() + self._seconds
        with Workers(self._executor, self._named) as workers:
            while fresh or gaps or workers.is_busy:
                for _ in range(workers.room):
                    if gaps:
                        trials = gaps.pop()
                    elif fresh:
                        trials, fresh = fresh[:size], fresh[size:]
                    else:
                        break
                    job = partial(_search, self.sides, trials, self.tally.weight, self._cpu_seconds)
                    workers.start(trials, job)
                for trials, outcome in workers.finished(patience=_LAST_SECONDS):
                    done: _Done = result_of(outcome)
                    self._devices.add(done.device)
                    self.tally, size = (
                        self.tally.joined(done.tally),
                        done.round_size * _ROUNDS_OF_A_TASK,
                    )
                    if rest := trials[done.tally.trials :]:
                        gaps.append(rest)
                yield
                if time.monotonic() > end:
                    fresh = range(0)
                if time.monotonic() > end + _LAST_SECONDS and self.tally.trials:
                    return


def _search(
    sides: Sequence[Side], trials: range, known: int, cpu_seconds: float, name: str
) -> _Done:
    rounds, tally = Rounds(sides, choose_device(name, cpu_seconds=cpu_seconds)), Tally()
    end = time.monotonic() + _MOST_TASK_SECONDS
    while rest := trials[tally.trials :]:
        tally = tally.joined(rounds.run(rest, min(known, tally.weight)))
        report_progress(tally.trials / len(trials))
        if time.monotonic() > end:
            break
    return _Done(rounds.device.name, tally, rounds.size)
