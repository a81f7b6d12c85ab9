"""Finite fields, and the ways to make a matrix over one."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, SupportsInt

import numpy as np

from fieldwarp import _polynomials
from fieldwarp._arrays import BYTES, NATIVE, Place, enter, locate
from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Array, Device, Shape
from fieldwarp._entries import as_elements
from fieldwarp._matrix import Matrix, device_for_matrix

__all__ = ["GF", "Field"]

_CONWAY_POLYNOMIAL = 0x11D


def GF(order: int, *, irreducible_poly: SupportsInt | str | None = None) -> "Field":
    """The field of `order` elements. GF(2^8) is the one supported.

    `irreducible_poly` is an integer whose bit i is the coefficient of x^i, a text such as
    "x^8 + x^4 + x^3 + x + 1", or a `galois.Poly`. The default is 0x11D, as in galois and Sage.
    """
    if irreducible_poly is None:
        return Field(order, _CONWAY_POLYNOMIAL)
    if isinstance(irreducible_poly, str):
        return Field(order, _polynomials.from_text(irreducible_poly))
    if isinstance(irreducible_poly, float):
        raise TypeError(f"the polynomial must be an integer or a text, not {irreducible_poly!r}")
    return Field(order, int(irreducible_poly))


@dataclass(frozen=True, repr=False)
class Field:
    """A finite field, as `GF` returns it. Call it on an array to get a `Matrix`."""

    order: int
    irreducible_poly: int

    def __post_init__(self) -> None:
        polynomial = self.irreducible_poly
        if operator.index(self.order) != 256:
            raise ValueError(
                f"GF({self.order}) is not supported; the only field is GF(2^8), or 256"
            )
        if not 0x100 <= polynomial <= 0x1FF:
            raise ValueError(
                f"the polynomial of {self._name} must have degree 8, which is 0x100 to 0x1ff"
                f" with its x^8 term, not {polynomial:#x}"
            )
        if factor := _polynomials.smallest_factor(polynomial):
            raise ValueError(
                f"{polynomial:#x}, {_polynomials.to_text(polynomial)}, is reducible:"
                f" {_polynomials.to_text(factor)} divides it"
            )

    @property
    def _degree(self) -> int:
        return int(self.order).bit_length() - 1

    @property
    def _name(self) -> str:
        return f"GF(2^{self._degree})"

    def __repr__(self) -> str:
        return f"GF(2**{self._degree}, irreducible_poly={self.irreducible_poly:#x})"

    def __call__(self, array: Any, *, device: str | None = None) -> Matrix:
        """A matrix of these elements, on `device` or else where they are.

        A uint8 array that stays on its device is not copied, so later changes to it show.
        """
        if isinstance(array, Matrix):
            self._require_same(array.field)
            return array.to(device or array.device)
        if hasattr(galois_field := type(array), "irreducible_poly"):
            self._require_same(
                GF(galois_field.order, irreducible_poly=galois_field.irreducible_poly)
            )
        if isinstance(array, list | tuple | range | int | float | np.generic):
            array = _from_python(array)
        kind, home = place = locate(array, "a matrix")
        with enter(place):
            elements = as_elements(kind.view(array, home), home, self.order, self._name)
        matrix = Matrix._of(self, elements, Place(NATIVE, CPU) if kind is BYTES else place)
        return matrix if device is None else matrix.to(device)

    def zeros(self, shape: int | Shape, *, device: str | None = None) -> Matrix:
        return self._new(shape, device, lambda home: home.xp.zeros(shape, np.uint8))

    def identity(self, size: int, *, device: str | None = None) -> Matrix:
        return self._new((size, size), device, lambda home: home.xp.identity(size, np.uint8))

    def random(
        self, shape: int | Shape, *, seed: int | None = None, device: str | None = None
    ) -> Matrix:
        """Uniform elements from NumPy's generator, the same on every device. Not for secrets."""
        generator = np.random.default_rng(seed)
        return self._new(
            shape, device, lambda home: home.upload(generator.integers(0, 256, shape, np.uint8))
        )

    def _new(
        self, shape: int | Shape, device: str | None, make: Callable[[Device], Array]
    ) -> Matrix:
        place = Place(NATIVE, device_for_matrix(device, np.broadcast_shapes(shape), CPU))
        with enter(place):
            return Matrix._of(self, make(place.device), place)

    def _require_same(self, other: "Field") -> None:
        if other != self:
            raise TypeError(f"the fields differ: {self} and {other}")


def _from_python(entries: Any) -> Array:
    try:
        return np.array(entries)
    except ValueError as error:
        raise ValueError("the rows of a matrix must all have the same length") from error
