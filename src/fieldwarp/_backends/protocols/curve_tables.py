"""Multiples of the Ed25519 base point, computed from the curve's definition in RFC 8032."""

import numpy as np

from fieldwarp._backends.protocols.device import HostBytes

_P = 2**255 - 19
_D = -121665 * pow(121666, -1, _P) % _P

#: The encoding of the base point is its y, since its x is even.
BASE_POINT = (4 * pow(5, -1, _P) % _P).to_bytes(32, "little")

_Point = tuple[int, int]


def _base_point() -> _Point:
    """Return the point with y = 4/5 and an even x."""
    y = int.from_bytes(BASE_POINT, "little")
    square = (y * y - 1) * pow(_D * y * y + 1, -1, _P) % _P
    x = pow(square, (_P + 3) // 8, _P)
    if x * x % _P != square:
        x = x * pow(2, (_P - 1) // 4, _P) % _P
    return (_P - x if x % 2 else x), y


def _add(p: _Point, q: _Point) -> _Point:
    (x1, y1), (x2, y2) = p, q
    twist = _D * x1 * x2 * y1 * y2 % _P
    scale = pow(1 - twist * twist, -1, _P)
    return (
        (x1 * y2 + x2 * y1) * (1 - twist) * scale % _P,
        (y1 * y2 + x1 * x2) * (1 + twist) * scale % _P,
    )


def steps(work: str, reach: int) -> HostBytes:
    """Row j is 8 (j + 1) B as the `Step` of that search's walk, in shared/curve/walks.h."""
    eight, terms = _base_point(), list[int]()
    for _ in range(3):
        eight = _add(eight, eight)
    x, y = 0, 1
    for _ in range(reach):
        x, y = _add((x, y), eight)
        if work == "edwards_search":
            k = pow(_D * x * y % _P, -2, _P)
            terms += k, k * y, k * _D * x * x * y, k * x, k * _D * x * y * y, _D * (k * x * y) ** 2
        else:
            v = (1 + y) * pow((1 - y) * x % _P, -1, _P)
            terms += v * x, v
    return _elements(terms).reshape(reach, -1)


def _elements(values: list[int]) -> HostBytes:
    encoded = b"".join((value % _P).to_bytes(32, "little") for value in values)
    return np.frombuffer(encoded, np.uint8).copy()
