"""Multiples of the Ed25519 base point, computed from the curve's definition in RFC 8032."""

import numpy as np

from fieldwarp._backends.protocols import HostBytes

_P = 2**255 - 19
_D = -121665 * pow(121666, -1, _P) % _P

_Point = tuple[int, int]


def _base_point() -> _Point:
    """The point with y = 4/5 and an even x."""
    y = 4 * pow(5, -1, _P) % _P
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


def base_table(window_bits: int) -> HostBytes:
    """Entry [w, i] is (i + 1) 2^(window_bits w) B, as the 96 bytes of an `Addend`."""
    windows, entries = 256 // window_bits + 1, 1 << window_bits - 1
    encoded = bytearray()
    step = _base_point()
    for _ in range(windows):
        x, y = 0, 1
        for _ in range(entries):
            x, y = _add((x, y), step)
            for value in (y + x, y - x, 2 * _D * x * y):
                encoded += (value % _P).to_bytes(32, "little")
        step = _add((x, y), (x, y))
    return np.frombuffer(encoded, np.uint8).reshape(windows, entries, 96)
