"""The calls whose shapes are varied. Each takes its sizes as a tuple, the stack's first."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from fieldwarp import linalg
from fieldwarp._backends.protocols import Shape
from fieldwarp._bench import inputs, stack_checks
from fieldwarp._bench.erasure import is_parity, lose_data
from fieldwarp._bench.rig import Rig
from fieldwarp._matrix import GF, Field
from fieldwarp.erasure import ReedSolomon

# Each kind of field has some orders here, and each family of kernels too.
_ORDERS = (2, 2, 2, 4, 16, 256, 256, 2**16, 3, 251, 65521, 2**31 - 1, 2**61 - 1, 7**3, 3**5)
_MATRICES = ("cauchy", "zfec", "backblaze")
_MOST_SHARDS = 256


class Case(NamedTuple):
    call: Callable[[], Any]
    is_right: Callable[[Any], bool]


class Job(Protocol):
    @property
    def title(self) -> str:
        """The job in words, with a {} for each size."""

    def fits(self, sizes: Shape, most_bytes: int) -> bool:
        """Return whether the call takes these sizes, with no array above so many bytes."""

    def prepare(self, rig: Rig, sizes: Shape) -> Case: ...


class Product(NamedTuple):
    field: Field

    @property
    def title(self) -> str:
        return f"{self.field._name} product, {{}} of {{}} x {{}} x {{}}"

    def fits(self, sizes: Shape, most_bytes: int) -> bool:
        count, m, k, n = sizes
        return _fit(self.field, most_bytes, (count, m, k), (count, k, n), (count, m, n))

    def prepare(self, rig: Rig, sizes: Shape) -> Case:
        count, m, k, n = sizes
        A, B = (inputs.dense(rig, self.field, shape) for shape in [(count, m, k), (count, k, n)])
        return Case(lambda: A @ B, lambda product: stack_checks.is_product(rig, product, A, B))


class Reduction(NamedTuple):
    field: Field
    make: inputs.Maker

    @property
    def title(self) -> str:
        return f"{self.field._name} RREF, {{}} of {{}} x {{}}{inputs.in_words(self.make)}"

    def fits(self, sizes: Shape, most_bytes: int) -> bool:
        count, m, n = sizes
        return _fit(self.field, most_bytes, sizes, (count, n, m))

    def prepare(self, rig: Rig, sizes: Shape) -> Case:
        A = self.make(rig, self.field, sizes)
        return Case(A.row_reduce, lambda reduced: stack_checks.is_reduced_form(rig, reduced, A))


class Rank(Reduction):
    @property
    def title(self) -> str:
        return super().title.replace("RREF", "rank")

    def prepare(self, rig: Rig, sizes: Shape) -> Case:
        A = self.make(rig, self.field, sizes)
        return Case(lambda: linalg.matrix_rank(A), lambda ranks: stack_checks.are_ranks(ranks, A))


class Solving(Product):
    @property
    def title(self) -> str:
        return f"{self.field._name} solve, {{}} of {{}} x {{}} with {{}} sides"

    def prepare(self, rig: Rig, sizes: Shape) -> Case:
        count, m, k, n = sizes
        A = inputs.dense(rig, self.field, (count, m, k))
        B = A @ inputs.dense(rig, self.field, (count, k, n))
        return Case(
            lambda: linalg.solve_each(A, B),
            lambda found: stack_checks.is_product(rig, B, A, found[0]),
        )


class Encoding(NamedTuple):
    matrix: str

    @property
    def title(self) -> str:
        return f"{self.matrix} encode, {{}} of {{}}+{{}} x {{}} bytes"

    def fits(self, sizes: Shape, most_bytes: int) -> bool:
        stripes, k, m, length = sizes
        return k + m <= _MOST_SHARDS and stripes * (k + m) * length <= most_bytes

    def prepare(self, rig: Rig, sizes: Shape) -> Case:
        stripes, k, m, length = sizes
        code, data = ReedSolomon(k, m, matrix=self.matrix), rig.random((stripes, k, length))
        return Case(lambda: code.encode(data), lambda parity: is_parity(rig, parity, code, data))


class Rebuilding(Encoding):
    """Rebuilding as many data shards as the parity allows."""

    @property
    def title(self) -> str:
        return super().title.replace("encode", "rebuild")

    def prepare(self, rig: Rig, sizes: Shape) -> Case:
        stripes, k, m, length = sizes
        code, data = ReedSolomon(k, m, matrix=self.matrix), rig.random((stripes, k, length))
        lost, survivors = lose_data(rig, data, code.encode(data), min(k, m))
        return Case(
            lambda: code.rebuild(survivors, lost), lambda found: not (found != data[:, lost]).any()
        )


def draw(rng: np.random.Generator) -> Job:
    field, matrix = GF(_pick(rng, *_ORDERS)), _pick(rng, *_MATRICES)
    make = _pick(rng, inputs.dense, inputs.dense, inputs.half_rank, inputs.sparse)
    products = [Product(field)] * 3
    eliminations = [Reduction(field, make)] * 2 + [Rank(field, make), Solving(field)]
    job: Job = _pick(rng, *products, *eliminations, Encoding(matrix), Rebuilding(matrix))
    return job


def _pick(rng: np.random.Generator, *choices: Any) -> Any:
    return choices[rng.integers(len(choices))]


def _fit(field: Field, most_bytes: int, *shapes: Shape) -> bool:
    return max(map(field._bytes_for, shapes)) <= most_bytes
