"""Work on one large matrix, beside the best CPU library for each field."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from fieldwarp._backends.protocols import Shape
from fieldwarp._bench import checks, inputs, limits, memory, peers
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Aim, Row, Scale
from fieldwarp._matrix import GF, Matrix


class Product(NamedTuple):
    order: int
    size: int
    peer: peers.Library | None = None
    gpu: Aim | None = None
    in_milliseconds: bool = False
    times_peer: Aim | None = None

    def row(self, rig: Rig) -> Row:
        field, n = GF(self.order), self.size
        work, size = f"{field._name} product, n = {n}", field._bytes_for((n, n))
        rate = Scale("G MAC/s" if rig.is_cpu else "T MAC/s", n**3)
        scale = Scale("ms") if self.in_milliseconds else rate
        A, B = (inputs.dense(rig, field, (n, n)) for _ in range(2))
        held = memory.measure(rig.device, lambda: A @ B, operands=2 * size, result=size)
        seconds, product = rig.time(lambda: A @ B)
        rig.require(checks.is_product(product, A, B), work)

        others = _time_peer(rig, self.peer, A, lambda calls: calls.product)
        limit = limits.field_work(rig, field, macs=n**3, traffic=3 * size)
        aims = rig.aims(scale, others, gpu=self.gpu, times_peer=self.times_peer)
        return Row(work, rig.name, scale, seconds, limit, others, *aims, held)


class Reduction(NamedTuple):
    order: int
    shape: Shape
    peer: peers.Library | None = None
    times_peer: Aim | None = None
    gpu: Aim | None = None
    make: inputs.Maker = inputs.dense

    def row(self, rig: Rig) -> Row:
        field, scale = GF(self.order), Scale("ms")
        work = "{} RREF, {} x {}{}".format(field._name, *self.shape, inputs.in_words(self.make))
        size = field._bytes_for(self.shape)
        A = self.make(rig, field, self.shape)
        held = memory.measure(rig.device, A.row_reduce, operands=size, result=size)
        seconds, reduced = rig.time(A.row_reduce)
        rig.require(checks.is_reduced_form(reduced, A), work)

        others = _time_peer(rig, self.peer, A, lambda calls: calls.reduction)
        limit = limits.field_work(rig, field, macs=_macs_to_reach(reduced), traffic=2 * size)
        aims = rig.aims(scale, others, gpu=self.gpu, times_peer=self.times_peer)
        return Row(work, rig.name, scale, seconds, limit, others, *aims, held)


class Transposition(NamedTuple):
    """The transpose in GF(2), the one field in which it is not a view."""

    size: int
    times_peer: Aim | None = None

    def row(self, rig: Rig) -> Row:
        field, n, scale = GF(2), self.size, Scale("ms")
        work, A = f"GF(2) transposition, n = {n}", inputs.dense(rig, field, (n, n))
        seconds, transposed = rig.time(lambda: A.T)
        rig.require(np.array_equal(np.asarray(transposed), np.asarray(A).T), work)
        others = _time_peer(rig, peers.m4ri, A, lambda calls: calls.transposition)
        limit = limits.memory_traffic(rig, 2 * field._bytes_for(A.shape))
        return rig.row(work, scale, seconds, limit, others, times_peer=self.times_peer)


class Random(NamedTuple):
    order: int
    size: int
    gpu: Aim | None = None

    def row(self, rig: Rig) -> Row:
        field, n = GF(self.order), self.size
        work, draw = f"{field._name} random, n = {n}", partial(field.random, seed=1)
        seconds, A = rig.time(lambda: draw((n, n), device=rig.device.name))
        rig.require(np.array_equal(np.asarray(A[:4]), np.asarray(draw((4, n)))), work)
        limit = limits.memory_traffic(rig, field._bytes_for(A.shape))
        return rig.row(work, Scale("ms"), seconds, limit, {}, gpu=self.gpu)


def _time_peer(
    rig: Rig,
    peer: peers.Library | None,
    A: Matrix,
    choose: Callable[[peers.Calls], Sequence[Callable[[], object]]],
) -> dict[str, float]:
    if peer and rig.is_cpu and rig.threads == 1:
        with suppress(ModuleNotFoundError), peer(A) as calls:
            return {calls.name: min(rig.time(method)[0] for method in choose(calls))}
    return {}


def _macs_to_reach(reduced: Matrix) -> int:
    """Count a dense elimination's work below and right of each pivot, and then above it."""
    pivots = checks.leading_columns(reduced)
    pivots = pivots[pivots >= 0]
    above, right = np.arange(len(pivots)), reduced.shape[1] - 1 - pivots
    return int(((len(reduced) - 1 - above) * right + above * (right - above[::-1])).sum())
