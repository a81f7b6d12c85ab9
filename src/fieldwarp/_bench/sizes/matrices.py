"""Products and eliminations of random square matrices."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from fieldwarp._bench import checks, inputs, limits, peers
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Timing
from fieldwarp._bench.sizes.series import Case, Series, steps
from fieldwarp._matrix import GF, Matrix

# Each operation has its check, its number of operands, and what divides n^3 to count its work.
_OPERATIONS: dict[str, tuple[Callable[..., Matrix], Callable[..., bool], int, int]] = {
    "product": (operator.matmul, checks.is_product, 2, 1),
    "RREF": (Matrix.row_reduce, checks.is_reduced_form, 1, 3),
}


def _series(order: int, name: str, last: int, library: peers.Library, its_name: str) -> Series:
    field, (operation, check, operands, divisor) = GF(order), _OPERATIONS[name]

    def size(matrices: int, n: int) -> int:
        return matrices * field._bytes_for((n, n))

    def macs(n: int) -> float:
        return n**3 / divisor

    def limit(rig: Rig, n: int) -> Timing:
        return limits.field_work(rig, field, macs=macs(n), traffic=size(operands + 1, n))

    @contextmanager
    def peer(A: Matrix) -> Iterator[Callable[[], object]]:
        with library(A) as calls:
            yield (calls.product if name == "product" else calls.reduction)[0]

    def case(rig: Rig, n: int) -> Case:
        given = [inputs.dense(rig, field, (n, n)) for _ in range(operands)]
        bind, others = partial(_bind, operation), {its_name: partial(peer, given[0])}
        return Case(given, bind, lambda x: check(x, *given), others, new_bytes=size(1, n))

    title, sizes = f"{field._name} {name}", steps(16, 2, last)
    return Series(title, "n", sizes, case, "G MAC/s", macs, partial(size, operands), limit)


def _bind(operation: Callable[..., Matrix], *operands: Matrix, device: str | None) -> Any:
    if device is None:
        return partial(operation, *operands)
    return lambda: operation(*(each.to(device) for each in operands)).to("cpu")


SERIES = [
    _series(256, "product", 3 << 14, peers.m4rie, "M4RIE"),
    _series(256, "RREF", 3 << 14, peers.m4rie, "M4RIE"),
    _series(2, "RREF", 3 << 16, peers.m4ri, "M4RI"),
    _series(65521, "RREF", 3 << 14, peers.flint, "python-flint"),
]
