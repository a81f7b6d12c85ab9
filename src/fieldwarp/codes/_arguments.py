"""Parity checks, syndromes and counts as callers give them."""

import numbers
import os
from typing import Any

import numpy as np

from fieldwarp._matrix import GF, Matrix
from fieldwarp._matrix.galois_arrays import from_galois


def as_integer(value: Any, name: str) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return int(value)


def as_binary(given: Any, name: str, hint: str = "") -> Matrix:
    """Return zeros and ones from any library as a Matrix, which is only to be read."""
    if isinstance(given, Matrix) and given.field.order == 2:
        return given
    if isinstance(given, str | os.PathLike):
        raise TypeError(f"{name} must be an array, not a text or a path; see fieldwarp.load_matrix")
    try:
        return GF(2)(given)
    except ValueError as error:
        raise ValueError(f"{name}: {error}{hint}") from None
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None


def require_two_axes(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise ValueError(f"{name} must have a row for each check, but has the shape {shape}")


def as_checks(given: Any, name: str) -> Matrix:
    """Return one matrix of checks. Anything that has no field must hold zeros and ones."""
    if isinstance(given, numbers.Number):
        require_two_axes((), name)
    if not isinstance(checks := from_galois(given), Matrix):
        hint = f"; for a code that is not binary, pass fieldwarp.GF(q)({name})"
        checks = as_binary(given, name, hint)
    require_two_axes(checks.shape, name)
    return checks


def as_css_checks(Hx: Any, Hz: Any) -> tuple[Matrix, Matrix]:
    """Return the two matrices of a CSS code. Raise ValueError if they do not commute."""
    x, z = as_checks(Hx, "Hx"), as_checks(Hz, "Hz")
    if x.field.order != z.field.order:
        raise TypeError(
            f"the fields differ: Hx is over {x.field}, and Hz over {z.field}; a plain array or a"
            " list is taken as binary"
        )
    if x.shape[1] != z.shape[1]:
        raise ValueError(
            f"Hx has {x.shape[1]} columns and Hz has {z.shape[1]}, but both need one for each qudit"
        )
    products = x @ z.T
    if products.any():
        i = int(np.asarray(products.weights().tolist()).nonzero()[0][0])
        j = int(np.asarray(products[i]).nonzero()[0][0])
        raise ValueError(
            f"the checks do not commute: Hx[{i}] @ Hz[{j}] is {int(products[i, j])}, and a CSS code"
            " needs Hx @ Hz.T == 0"
        )
    return x, z
