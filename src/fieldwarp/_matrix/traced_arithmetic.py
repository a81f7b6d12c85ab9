"""The operators of fields. Each makes its matrices anew from their words, shapes and field.

A field is given by its label: the order, and for an extension a space and the polynomial.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from fieldwarp._arrays import enter, locate
from fieldwarp._backends.protocols import Shape
from fieldwarp._calls.operators import Operator
from fieldwarp._calls.results import Outline
from fieldwarp._fields import entries
from fieldwarp._matrix.field import Field
from fieldwarp._matrix.matrix import Matrix
from fieldwarp._untraced import constant


def label_of(order: int, polynomial: int | None) -> str:
    return str(order) if polynomial is None else f"{order} {polynomial}"


def labelled(label: str) -> Field:
    order, _, polynomial = label.partition(" ")
    return Field(int(order), int(polynomial) if polynomial else None)


_field = cache(labelled)


def _matrix(field: str, words: Any, shape: Sequence[int]) -> Matrix:
    library, device = location = locate(words, "a matrix")
    with enter(location):
        view = library.view(words, device)
    if (view.shape, view.dtype.name) != _words(field, shape)[0]:
        raise ValueError(f"these are not the words of a matrix of the shape {shape}")
    return Matrix._of(_field(field), view, tuple(shape), location)


def _handed_out(matrix: Matrix) -> Any:
    with enter(matrix._location):
        return matrix._wrap(matrix._words)


def _words(field: str, shape: Sequence[int]) -> list[Outline]:
    kind = _field(field)._kind
    return [Outline(kind.layout.stored_shape(tuple(shape)), kind.dtype.name)]


# The rules for shapes take symbolic lengths too, and leave all errors to the operator.


def broadcast(a: Sequence[int], b: Sequence[int]) -> Shape:
    """Return the shape of an elementwise result."""
    left, right = ([1] * (len(y) - len(x)) + list(x) for x, y in ((a, b), (b, a)))
    return tuple([n if m == 1 else m for m, n in zip(left, right, strict=True)])


def of_product(a: Sequence[int], b: Sequence[int]) -> Shape:
    """Return the shape of a product of vectors, matrices or stacks."""
    return (*broadcast(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def of_fold(shape: Sequence[int], axes: Sequence[int], keepdims: bool) -> Shape:
    """Return the shape of a sum or a product along axes, which count from the first."""
    kept = [(1 if axis in axes else length, axis) for axis, length in enumerate(shape)]
    return tuple([length for length, axis in kept if keepdims or axis not in axes])


@constant
def _needs_no_check(field: str, dtype: str) -> bool:
    name = dtype.removeprefix("torch.")
    return name in np.sctypeDict and entries.holds_only_elements(
        np.dtype(name), _field(field).order
    )


def _from_elements(field: str, a: Any) -> Any:
    return _handed_out(_field(field)(a))


def _to_elements(field: str, a: Any, shape: Sequence[int]) -> Any:
    return _matrix(field, a, shape).to_array()


def _negate(field: str, a: Any, shape: Sequence[int]) -> Any:
    return _handed_out(-_matrix(field, a, shape))


def _declared(name: str, function: Any, outlines: Any, is_captured: Any = True) -> Operator:
    return Operator(
        f"field_{name}", function, outlines, ("a",), unchanging=("a", "b"), is_captured=is_captured
    )


def _binary(
    name: str, apply: Callable[[Any, Any], Any], rule: Any = broadcast, *, is_captured: bool = True
) -> Operator:
    compares = apply in (operator.eq, operator.ne)

    def run(field: str, a: Any, shape: Sequence[int], b: Any, b_shape: Sequence[int]) -> Any:
        result = apply(_matrix(field, a, shape), _matrix(field, b, b_shape))
        return result if compares else _handed_out(result)

    def outlines(field: str, shape: Shape, b_shape: Shape, **_: Any) -> list[Outline]:
        result = rule(shape, b_shape)
        return [Outline(result, "bool")] if compares else _words(field, result)

    return _declared(name, run, outlines, is_captured)


def _with_integers(name: str, apply: Callable[[Any, Any], Any], is_captured: Any) -> Operator:
    """Declare an operator that takes an array of integers, or if that is None one integer."""

    def run(field: str, a: Any, shape: Sequence[int], integers: Any, integer: int) -> Any:
        return _handed_out(
            apply(_matrix(field, a, shape), integer if integers is None else integers)
        )

    def outlines(field: str, shape: Shape, integers: Any, **_: Any) -> list[Outline]:
        return _words(field, broadcast(shape, () if integers is None else integers.shape))

    return _declared(name, run, outlines, is_captured)


def _fold(name: str) -> Operator:
    def run(field: str, a: Any, shape: Sequence[int], axes: Sequence[int], keepdims: bool) -> Any:
        return _handed_out(getattr(_matrix(field, a, shape), name)(axes, keepdims=keepdims))

    def outlines(field: str, a: Any, **rest: Any) -> list[Outline]:
        return _words(field, of_fold(**rest))

    return _declared(name, run, outlines)


FROM_ELEMENTS = _declared(
    "from_elements",
    _from_elements,
    lambda field, a: _words(field, a.shape),
    lambda field, a: _needs_no_check(field, str(a.dtype)),
)
TO_ELEMENTS = _declared(
    "to_elements", _to_elements, lambda field, a, shape: [Outline(shape, _field(field).dtype.name)]
)
NEGATE = _declared("negate", _negate, lambda field, a, shape: _words(field, shape))
ADD, SUBTRACT = _binary("add", operator.add), _binary("subtract", operator.sub)
MULTIPLY = _binary("multiply", operator.mul)
DIVIDE = _binary("divide", operator.truediv, is_captured=False)
EQUAL, UNEQUAL = _binary("equal", operator.eq), _binary("unequal", operator.ne)
MATMUL = _binary("matmul", operator.matmul, of_product)
MULTIPLES = _with_integers(
    "multiples", operator.mul, lambda integers, **_: integers is None or integers.ndim > 0
)
POWER = _with_integers(
    "power", operator.pow, lambda integers, integer, **_: integers is None and integer >= 0
)
SUM, PRODUCT = _fold("sum"), _fold("prod")
