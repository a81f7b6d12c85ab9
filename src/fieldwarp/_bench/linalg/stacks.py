"""Work on stacks of matrices, and products that are thin or wide."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fieldwarp import linalg
from fieldwarp._backends.protocols import Shape
from fieldwarp._bench import checks, inputs, limits, memory, stack_checks
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Aim, Row, Scale
from fieldwarp._matrix import GF, Matrix


class Products(NamedTuple):
    order: int
    #: The number of products, and then their rows, inner dimension and columns.
    sizes: Shape
    gpu: Aim | None = None

    def row(self, rig: Rig) -> Row:
        field, (count, m, k, n), macs = GF(self.order), self.sizes, math.prod(self.sizes)
        work = f"{field._name} product, {count:,} of {m} x {k} x {n}"
        scale = Scale("G MAC/s" if rig.is_cpu else "T MAC/s", macs)
        A, B = (inputs.dense(rig, field, shape) for shape in [(count, m, k), (count, k, n)])
        row, product = _measure(
            rig, work, scale, self.gpu, lambda: A @ B, [A, B], (count, m, n), macs
        )
        rig.require(stack_checks.is_product(rig, product, A, B), work)
        return row


class VectorProduct(NamedTuple):
    order: int
    #: The matrix has about so many bytes, and is a little wider than it is tall.
    size: int
    vector_first: bool
    gpu: Aim | None = None

    def row(self, rig: Rig) -> Row:
        field = GF(self.order)
        side = math.isqrt(self.size * 8 // field._bytes_for((8,)))
        A = inputs.dense(rig, field, (side * 9 // 10, side * 10 // 9))
        x = inputs.dense(rig, field, (A.shape[not self.vector_first],))
        a, b = (x, A) if self.vector_first else (A, x)
        work = "{} {}, {} x {}".format(
            field._name, "x @ A" if self.vector_first else "A @ x", *A.shape
        )
        scale, shape = Scale("GB/s", field._bytes_for(A.shape)), (A.shape[self.vector_first],)
        row, product = _measure(rig, work, scale, self.gpu, lambda: a @ b, [A, x], shape, 0)
        expected = (A * x[:, None]).sum(0) if self.vector_first else (A * x).sum(1)
        rig.require(not (product - expected).any(), work)
        return row


class Reductions(NamedTuple):
    order: int
    shape: Shape
    gpu: Aim | None = None
    make: inputs.Maker = inputs.dense

    def row(self, rig: Rig) -> Row:
        field, (count, m, n) = GF(self.order), self.shape
        work = f"{field._name} RREF, {count:,} of {m} x {n}{inputs.in_words(self.make)}"
        A, macs = self.make(rig, field, self.shape), count * m * m * (n - m / 2)
        row, reduced = _measure(
            rig, work, Scale("k/s", count), self.gpu, A.row_reduce, [A], A.shape, macs
        )
        rig.require(stack_checks.is_reduced_form(rig, reduced, A), work)
        rig.require(checks.is_reduced_form(reduced[-1], A[-1]), work)
        return row


class Ranks(NamedTuple):
    order: int
    matrices: int
    size: int
    gpu: Aim | None = None

    def row(self, rig: Rig) -> Row:
        field, count, n = GF(self.order), self.matrices, self.size
        work, A = (
            f"{field._name} rank, {count:,} of {n} x {n}",
            inputs.dense(rig, field, (count, n, n)),
        )
        A[::3, 0] = A[::3, -1]
        scale, macs = Scale("k/s", count), count * n**3 / 3
        row, ranks = _measure(
            rig, work, scale, self.gpu, lambda: linalg.matrix_rank(A), [A], (count,), macs
        )
        rig.require(stack_checks.are_ranks(ranks, A) and ranks[::3].max() == n - 1, work)
        return row


class Inverses(Ranks):
    def row(self, rig: Rig) -> Row:
        field, count, n = GF(self.order), self.matrices, self.size
        work, A = (
            f"{field._name} inverse, {count:,} of {n} x {n}",
            inputs.dense(rig, field, (count, n, n)),
        )
        identity = field(np.eye(n, dtype=field.dtype), device=rig.device.name)
        A[linalg.matrix_rank(A) < n] = identity
        scale, macs = Scale("k/s", count), count * n**3
        row, inverses = _measure(
            rig, work, scale, self.gpu, lambda: linalg.inv(A), [A], A.shape, macs
        )
        rig.require(stack_checks.is_product(rig, identity[None], A, inverses), work)
        return row


class Systems(Ranks):
    def row(self, rig: Rig) -> Row:
        field, count, n = GF(self.order), self.matrices, self.size
        work = f"{field._name} solve, {count:,} systems of {n} x {n}"
        scale, macs = Scale("k/s" if rig.is_cpu else "M/s", count), count * n**3 / 3
        A, secret = (inputs.dense(rig, field, (count, n, columns)) for columns in (n, 1))
        B = A @ secret
        row, (X, _, _) = _measure(
            rig, work, scale, self.gpu, lambda: linalg.solve_each(A, B), [A, B], B.shape, macs
        )
        # The few singular systems have other solutions too.
        recovered = (np.asarray(X) == np.asarray(secret)).all(axis=(1, 2)).mean()
        rig.require(recovered > 0.9 and np.array_equal(np.asarray(A @ X), np.asarray(B)), work)
        return row


def _measure(
    rig: Rig,
    work: str,
    scale: Scale,
    gpu: Aim | None,
    call: Callable[[], Any],
    operands: list[Matrix],
    shape: Shape,
    macs: float,
) -> tuple[Row, Any]:
    """Return the row of a call whose result has this shape, and that result."""
    field = operands[0].field
    given, made = sum(field._bytes_for(each.shape) for each in operands), field._bytes_for(shape)
    held = memory.measure(rig.device, call, operands=given, result=made)
    seconds, result = rig.time(call)
    limit = limits.field_work(rig, field, macs=macs, traffic=given + made)
    return Row(
        work, rig.name, scale, seconds, limit, {}, *rig.aims(scale, {}, gpu=gpu), held
    ), result
