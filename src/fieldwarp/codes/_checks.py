"""Parity checks as callers give them."""

from typing import Any

import numpy as np

from fieldwarp._matrix import GF, Matrix


def as_checks(given: Any, name: str) -> Matrix:
    """Return one matrix of checks. Anything but a Matrix must hold zeros and ones."""
    if not isinstance(given, Matrix):
        try:
            given = GF(2)(given)
        except ValueError as error:
            hint = f"for a code that is not binary, pass fieldwarp.GF(q)({name})"
            raise ValueError(f"{name}: {error}; {hint}") from None
    if given.ndim != 2:
        raise ValueError(f"{name} must have a row for each check, but has the shape {given.shape}")
    checks: Matrix = given
    return checks


def as_css_checks(Hx: Any, Hz: Any) -> tuple[Matrix, Matrix]:
    """Return the two matrices of a CSS code. Raise ValueError if they do not commute."""
    x, z = as_checks(Hx, "Hx"), as_checks(Hz, "Hz")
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
