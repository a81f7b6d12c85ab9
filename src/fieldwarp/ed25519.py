"""Ed25519 keys and base-point multiples in batches (RFC 8032).

A batch is an array of shape (n, 32), or (32,) for one item, or `bytes` that hold the items end to
end. Results are of the same kind and shape. No branch or address depends on a secret.
"""

import operator
import os
from functools import partial
from typing import Any, Self

import numpy as np

from fieldwarp._arrays import (
    BYTES,
    NATIVE,
    Call,
    Place,
    Secret,
    bytes_in_shape,
    enter,
    locate,
    require_single_bytes,
    run_kernel,
    transform_bytes,
)
from fieldwarp._backends import CPU, choose_device
from fieldwarp._backends.cpu.ed25519 import SECONDS_PER_POINT
from fieldwarp._backends.cpu.threads import thread_count
from fieldwarp._backends.protocols import Array, Device

__all__ = ["PrivateKeys", "scalar_base_mult"]

_ITEM = 32


def scalar_base_mult(scalars: Any, *, out: Any = None, device: str | None = None) -> Any:
    """The encoded point s B for each s, any 256-bit little-endian value. Nothing is clamped."""
    return transform_bytes(
        partial(_base_multiples, seeds=False),
        scalars,
        "scalars",
        out=out,
        device=device,
        check=lambda place, view: _check_batch("scalar", place, view),
        unit=_ITEM,
        seconds_per_byte=SECONDS_PER_POINT / _ITEM,
    )


class PrivateKeys(Secret):
    """A batch of private keys, made by `from_seeds` or `generate`.

    It keeps a copy of the seeds, which it wipes when it is collected, and cannot be pickled.
    """

    _seeds: Array
    _place: Place
    _worker: Device

    def __init__(self) -> None:
        raise TypeError("use PrivateKeys.from_seeds or PrivateKeys.generate")

    @classmethod
    def from_seeds(cls, seeds: Any, *, device: str | None = None) -> Self:
        """Keys from 32-byte seeds, RFC 8032's private keys. `device` names where they are used."""
        kind, home = place = locate(seeds, "seeds")
        with enter(place):
            view = kind.view_bytes(seeds, home)
            _check_batch("seed", place, view)
            worker = choose_device(device, home=home, cpu_seconds=_cpu_seconds(view.size // _ITEM))
            return cls._holding(view.copy().reshape(bytes_in_shape(view)), place, worker)

    @classmethod
    def generate(cls, count: int, *, device: str | None = None) -> Self:
        """Fresh keys from the operating system's generator. Results are NumPy or CuPy arrays."""
        count = operator.index(count)
        if count < 0:
            raise ValueError(f"the number of keys must not be negative, but is {count}")
        home = choose_device(device, cpu_seconds=_cpu_seconds(count))
        seeds = np.frombuffer(bytearray(os.urandom(count * _ITEM)), np.uint8).reshape(count, _ITEM)
        place = Place(NATIVE, home)
        with enter(place):
            keys = cls._holding(home.upload(seeds), place, home)
        if home is not CPU:
            seeds.fill(0)
        return keys

    @classmethod
    def _holding(cls, seeds: Array, place: Place, worker: Device) -> Self:
        keys = cls.__new__(cls)
        keys._seeds, keys._place, keys._worker = seeds, place, worker
        keys._wipe_when_collected(seeds, place.device)
        return keys

    @property
    def device(self) -> str:
        """Where the keys are used: "cpu" or "cuda:N"."""
        return self._worker.name

    def public_keys(self) -> Any:
        """The 32-byte public keys, in the kind and shape that the seeds had."""
        with Call(self._place, self._worker) as call:
            target = call.result(self._seeds.shape, None)
            kernel, seconds = partial(_base_multiples, seeds=True), len(self) * SECONDS_PER_POINT
            run_kernel(call, kernel, target, self._seeds, _ITEM, seconds)
            return call.finish()

    def __len__(self) -> int:
        return int(self._seeds.size // _ITEM)

    def __repr__(self) -> str:
        return f"<PrivateKeys: {len(self)} on {self.device}>"


def _base_multiples(worker: Device, target: Array, values: Array, _: int, *, seeds: bool) -> None:
    worker.ed25519.base_multiples(target, values, seeds)


def _cpu_seconds(count: int) -> float:
    return count * SECONDS_PER_POINT / thread_count()


def _check_batch(item: str, place: Place, view: Array) -> None:
    require_single_bytes(view, f"a {item}")
    shape = bytes_in_shape(view)
    if place.kind is BYTES and len(shape) == 1:
        if shape[0] % _ITEM:
            raise ValueError(f"a {item} is {_ITEM} bytes, and {shape[0]} is no multiple of that")
    elif shape[-1] != _ITEM:
        raise ValueError(
            f"a {item} is {_ITEM} bytes, but this array's rows have {shape[-1]};"
            f" pass uint8 of shape (n, {_ITEM})"
        )
