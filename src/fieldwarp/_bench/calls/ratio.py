"""A row whose figure is the time of one call over that of another."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Aim, Row, Scale, Timing

Call = Callable[[], Any]


class Baseline(NamedTuple):
    """The call that others are measured against, and the ratio that is asked of them."""

    rig: Rig
    name: str
    call: Call
    limit: Timing
    aim: Aim | None

    def row(self, work: str, call: Call, is_right: Callable[[Any], bool]) -> Row:
        rig, work = self.rig, f"{work}, over {self.name}"
        rig.require(is_right(call()), work)
        seconds, theirs = rig.in_turns(call, self.call)
        scale = Scale("x", theirs)
        aims = self.aim.map(scale.seconds) if self.aim and not rig.quick else (None, None)
        return Row(work, rig.name, scale, seconds, self.limit, {self.name: theirs}, *aims)
