"""Letting a function on matrices take and return galois's arrays, without importing galois."""

import sys
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from fieldwarp._matrix.field import field_of_galois
from fieldwarp._matrix.matrix import Matrix
from fieldwarp._untraced import marked

_P = ParamSpec("_P")
_R = TypeVar("_R", covariant=True)


class OnEither(Protocol[_P, _R]):
    """A function that takes matrices, or galois's arrays in their place."""

    @overload
    def __call__(self, *operands: _P.args, **options: _P.kwargs) -> _R: ...
    @overload
    def __call__(self, first: NDArray[Any], /, *operands: Any, **options: Any) -> Any: ...
    @overload
    def __call__(self, first: Any, second: NDArray[Any], /, **options: Any) -> Any: ...


def also_on_galois(function: Callable[_P, _R], *, is_traceable: bool = False) -> OnEither[_P, _R]:
    """Mark a public function or method on matrices, in the place of `untraced`.

    Each parameter that is annotated `Matrix` then takes a galois array too. The first of those
    gives its class and dtype to each Matrix that is returned, alone or in a tuple.
    """

    def converting(*operands: Any, **options: Any) -> Any:
        models = [*filter(_is_of_galois, operands)]
        ours: Any = [*map(from_galois, operands)]
        result = function(*ours, **options)
        return _like(models[0], result) if models else result

    return cast(OnEither[_P, _R], marked(converting, function, Matrix, is_traceable=is_traceable))


def traceable_and_on_galois(function: Callable[_P, _R]) -> OnEither[_P, _R]:
    """Mark a function as `also_on_galois` and `traceable` at once."""
    return also_on_galois(function, is_traceable=True)


def from_galois(given: Any) -> Any:
    """Return a galois array as a Matrix that may share its memory, and anything else as it is."""
    return _as_matrix(given) if _is_of_galois(given) else given


def _is_of_galois(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("galois"), "FieldArray", ()))


def _as_matrix(array: Any) -> Matrix:
    """Return a matrix for the time of one call, which may share the array's memory."""
    field, elements = field_of_galois(array.__class__), array.view(np.ndarray)
    # A check of Python's integers one by one would take far longer than the cast.
    return field(elements.astype(field.dtype) if array.dtype == object else elements, copy=False)


def _like(model: Any, result: Any) -> Any:
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)(_like(model, each) for each in result)
    if isinstance(result, Matrix):
        return result._elements_on_host().astype(model.dtype, order="C").view(type(model))
    return result
