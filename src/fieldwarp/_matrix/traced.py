"""What a compiler or a tracer gets in the place of the calls on fields and matrices.

There a matrix is a `TracedMatrix`, whose words are a traced array. Arithmetic goes to the operators
of traced_arithmetic.py, while indexing and reshaping are left to the tracer's own library.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fieldwarp._arrays import Location, enter, locate
from fieldwarp._arrays.libraries import FOREIGN_DTYPE, JAX, NATIVE, TORCH, Library
from fieldwarp._arrays.locations import library_of
from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Array, Shape
from fieldwarp._backends.streams import is_capturing
from fieldwarp._calls.operators import (
    Operator,
    as_input,
    in_library,
    is_traced,
    own_copy,
    show_to_the_compiler,
)
from fieldwarp._matrix import traced_arithmetic as arithmetic
from fieldwarp._matrix.field import GF, Field
from fieldwarp._matrix.matrix import Matrix
from fieldwarp._matrix.not_a_dtype import NotADtype
from fieldwarp._matrix.selections import MatrixSelections
from fieldwarp._matrix.storage import VIEW
from fieldwarp._untraced import Untraceable, constant, is_compiling, untraced

_BINARY = "2"


class TracedMatrix(Matrix):
    """A matrix without words or a location yet. Asked for either, it becomes a plain `Matrix`."""

    __slots__ = ()

    @classmethod
    def _of(cls, field: Field, words: Array, shape: Shape, location: Location) -> Any:
        return Matrix._of(field, words, shape, location)

    def __getattr__(self, name: str) -> Any:
        if name not in ("_words", "_location"):
            raise AttributeError(f"'Matrix' object has no attribute {name!r}")
        _settle(self)
        return getattr(self, name)


@untraced
def _settle(matrix: Any) -> None:
    words, library = matrix._traced
    own, device = location = locate(words, "this matrix")
    with enter(location):
        matrix._words = own.view(words, device)
        if library is not own:
            device.synchronize()  # CuPy's stream takes over from PyTorch's.
    matrix._location, matrix.__class__ = Location(library, device), Matrix


def _words_for_pytorch(matrix: Matrix) -> Array:
    library, device = matrix._location
    if library is not TORCH and device is not CPU and not is_capturing():
        device.synchronize()  # PyTorch's stream takes over from CuPy's.
    return matrix._words


show_to_the_compiler(Matrix, _words_for_pytorch)


def _new(field: Field, words: Any, shape: Shape, library: Library, state: int = 0) -> Matrix:
    matrix = object.__new__(TracedMatrix)
    matrix._field, matrix._shape, matrix._state = field, tuple(shape), state
    matrix._traced = words, library
    return matrix


def _like(model: Matrix, words: Any, shape: Shape, state: int = 0) -> Matrix:
    return _new(model._field, words, shape, _library(model), state)


def _library(matrix: Any) -> Library:
    """Return the library in which the results of this matrix are to be."""
    library: Library = (
        matrix._traced[1] if type(matrix) is TracedMatrix else matrix._location.library
    )
    if is_compiling() and library is not TORCH and library is not NATIVE:
        raise Untraceable("torch.compile cannot trace a matrix of JAX's arrays")
    return library


def _operands(matrix: Any) -> tuple[str, Any, Shape]:
    """Return a matrix as the operators take it."""
    if type(matrix) is TracedMatrix:
        words = matrix._traced[0]
    else:
        words = as_input(matrix) if is_compiling() else matrix._words
    return _label(matrix._field), words, matrix._shape


def _label(field: Field) -> str:
    return arithmetic.label_of(*_plain(field.order, field.irreducible_poly))


def _plain(*values: Any) -> list[Any]:
    """Return the numbers or texts that make a field, of which none stays a compiler's symbol."""
    if not all(x is None or type(x) in (int, str) for x in values):
        raise Untraceable("a field can be traced only if plain numbers make it")
    return [operator.index(x) if type(x) is int else x for x in values]


@constant
def _label_if_any(order: int, degree: int | None, polynomial: Any) -> str:
    try:
        return _label(GF(order, degree, irreducible_poly=polynomial))
    except (TypeError, ValueError):
        return ""


def _field(order: Any, degree: Any, *, irreducible_poly: Any) -> Field:
    if not (label := _label_if_any(*_plain(order, degree, irreducible_poly))):
        raise Untraceable("there is no such field")
    return arithmetic.labelled(label)


def _check_field(field: Field) -> None:
    if _label_if_any(*_plain(field.order, None, field.irreducible_poly)) != _label(field):
        raise Untraceable("there is no such field")
    NotADtype.__post_init__(field)


def _from_elements(field: Any, array: Any, *, copy: bool, device: str | None) -> Matrix:
    if isinstance(array, Matrix) and device is None:
        return _copy(_operand(field, array))
    if not is_traced(array):
        raise Untraceable("a field can be traced only on a tensor; make other matrices outside")
    library = TORCH if hasattr(array, "is_cuda") else JAX
    if device and not (library is TORCH and device in (array.device.type, str(array.device))):
        raise Untraceable("a traced matrix stays on its array's device; leave out `device`")
    _require_numbers(array, "a field's elements")
    return _new(field, arithmetic.FROM_ELEMENTS.trace(_label(field), array), array.shape, library)


def _require_numbers(array: Any, name: str) -> None:
    """Refuse a dtype such as JAX's bfloat16, whose bits would reach the operator as integers."""
    if is_compiling() or library_of(array) is not JAX:
        return
    if array.dtype.kind not in "biuf" or array.dtype.isbuiltin == FOREIGN_DTYPE:
        raise TypeError(f"{name} are integers, not of dtype {array.dtype}")


def _to_array(matrix: Matrix) -> Any:
    return in_library(arithmetic.TO_ELEMENTS.trace(*_operands(matrix)), _library(matrix))


def _copy(matrix: Matrix) -> Matrix:
    return _like(matrix, own_copy(_operands(matrix)[1], "a matrix"), matrix._shape)


def _operand(field: Any, other: Any) -> Matrix:
    if not isinstance(other, Matrix) or _label(other._field) != _label(field):
        raise Untraceable("a traced matrix combines only with another over the same field")
    return other


def _negate(a: Matrix) -> Matrix:
    return _like(a, arithmetic.NEGATE.trace(*_operands(a)), a._shape)


def _pair(how: Operator, a: Matrix, b: Any) -> Any:
    return how.trace(*_operands(a), *_operands(_operand(a._field, b))[1:])


def _combine(how: Operator, a: Matrix, b: Any) -> Matrix:
    return _like(a, _pair(how, a, b), arithmetic.broadcast(a._shape, b._shape))


def _compare(how: Operator, a: Matrix, b: Any) -> Any:
    return in_library(_pair(how, a, b), _library(a))


def matmul(a: Any, b: Any) -> Matrix:
    if not isinstance(a, Matrix):
        raise Untraceable("a product can be traced only if both factors are matrices")
    return _like(a, _pair(arithmetic.MATMUL, a, b), arithmetic.of_product(a._shape, b._shape))


def _with_integers(how: Operator, a: Matrix, integers: Any) -> Matrix:
    if isinstance(integers, int):
        return _like(a, how.trace(*_operands(a), None, integers), a._shape)
    if not (is_traced(integers) or isinstance(integers, np.ndarray)):
        raise Untraceable("exponents and multipliers can be traced only as an int or one array")
    _require_numbers(integers, "exponents and multipliers")
    words = how.trace(*_operands(a), integers, 0)
    return _like(a, words, arithmetic.broadcast(a._shape, integers.shape))


def _multiply(a: Matrix, b: Any) -> Matrix:
    if isinstance(b, Matrix):
        return _combine(arithmetic.MULTIPLY, a, b)
    return _with_integers(arithmetic.MULTIPLES, a, b)


def _axes(given: Any, ndim: int) -> list[int]:
    axes = [*given] if type(given) in (tuple, list) else [given]
    if not all(type(axis) is int and -ndim <= axis < ndim for axis in axes):
        raise Untraceable(f"an axis must be an int that one of {ndim} axes has")
    return [operator.index(axis) % ndim for axis in axes]


def _fold(how: Operator, a: Matrix, axis: Any, *, keepdims: bool) -> Matrix:
    axes = [*range(a.ndim)] if axis is None else _axes(axis, a.ndim)
    words = how.trace(*_operands(a), axes, keepdims)
    return _like(a, words, arithmetic.of_fold(a._shape, axes, keepdims))


def _rearranged(matrix: Matrix, rearrange: Callable[[Any], Any]) -> Matrix:
    """Return what a function makes of the array of elements, as a matrix that is a view."""
    field, words, shape = _operands(matrix)
    if field != _BINARY:
        elements = words = rearrange(words)
    else:
        elements = rearrange(arithmetic.TO_ELEMENTS.trace(field, words, shape))
        words = arithmetic.FROM_ELEMENTS.trace(field, elements != 0)
    return _like(matrix, words, elements.shape, VIEW)


def _transposed(matrix: Matrix) -> Matrix:
    return _rearranged(matrix, lambda array: array.mT if array.ndim > 1 else array)


def _permuted(matrix: Matrix, *axes: Any) -> Matrix:
    given = axes[0] if len(axes) == 1 else axes or None
    order = [*range(matrix.ndim)][::-1] if given is None else _axes(given, matrix.ndim)
    if sorted(order) != [*range(matrix.ndim)]:
        raise Untraceable("transpose takes each axis once")
    return _rearranged(
        matrix, lambda x: x.permute(order) if hasattr(x, "permute") else x.transpose(order)
    )


def _reshaped(matrix: Matrix, *shape: Any, order: str) -> Matrix:
    if order != "C" or not shape:
        raise Untraceable("reshape can be traced only with a shape, and in the order 'C'")
    return _rearranged(matrix, lambda array: array.reshape(*shape))


def _selected(matrix: Matrix, index: Any) -> Matrix:
    for item in index if type(index) is tuple else (index,):
        is_forward = type(item) is slice and (item.step is None or item.step > 0)
        if not (is_forward or type(item) is int or item is None or item is ...):
            raise Untraceable("an index can be traced only if it has ints and ascending slices")
    if _library(matrix) is JAX:
        np.broadcast_to(0, matrix._shape)[index]  # JAX would clamp an index that is too large.
    return _rearranged(matrix, lambda array: array[index])


#: This has what a tracer gets for each function and method.
COUNTERPARTS: dict[Any, Callable[..., Any]] = {
    GF: _field,
    Field.__post_init__: _check_field,
    Field.__call__: _from_elements,
    Matrix.to_array: _to_array,
    Matrix.copy: _copy,
    Matrix.__neg__: _negate,
    Matrix.__add__: partial(_combine, arithmetic.ADD),
    Matrix.__sub__: partial(_combine, arithmetic.SUBTRACT),
    Matrix.__mul__: _multiply,
    Matrix.__truediv__: partial(_combine, arithmetic.DIVIDE),
    Matrix.__pow__: partial(_with_integers, arithmetic.POWER),
    Matrix.__eq__: partial(_compare, arithmetic.EQUAL),
    Matrix.__ne__: partial(_compare, arithmetic.UNEQUAL),
    Matrix.__matmul__: matmul,
    Matrix.sum: partial(_fold, arithmetic.SUM),
    Matrix.prod: partial(_fold, arithmetic.PRODUCT),
    vars(MatrixSelections)["T"].fget: _transposed,
    Matrix.transpose: _permuted,
    Matrix.reshape: _reshaped,
    Matrix.ravel: lambda matrix, order: _reshaped(matrix, matrix.size, order=order),
    Matrix.__getitem__: _selected,
}
