"""What a device can do at most, measured with loops that hold nothing but one operation."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from fieldwarp import _native
from fieldwarp._backends.cpu.threads import split
from fieldwarp._backends.cuda import limits as probes
from fieldwarp._backends.cuda.gf256_product import TERMS
from fieldwarp._backends.cuda.gpu import Gpu
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Timing


class Limit(NamedTuple):
    name: str
    per_second: float

    def of(self, operations: float) -> Timing:
        return Timing(self.name, operations / self.per_second)


def _on_gpu(rig: Rig, probe: probes.Probe) -> float:
    assert isinstance(rig.device, Gpu)
    run, operations = probes.prepare(rig.device, probe)
    return operations / rig.time(run)[0]


def _on_every_thread(rig: Rig, job: Callable[[int], object], operations: int) -> float:
    def run() -> None:
        split(lambda part: job(part.start), rig.threads, multiple=1, seconds=rig.threads)

    return rig.threads * operations / rig.time(run)[0]


def host_copy(rig: Rig, size: int) -> Limit:
    source, target = np.ones((2, rig.threads, size // rig.threads), np.uint8)
    rate = _on_every_thread(rig, lambda i: np.copyto(target[i], source[i]), source.shape[1])
    return Limit("memory copy", rate)


@cache
def shared_memory_look_ups(rig: Rig) -> Limit:
    return Limit("table look-ups", _on_gpu(rig, probes.LOOK_UPS))


@cache
def gf256_products(rig: Rig) -> Limit:
    if rig.device.variants["product"] == "wgmma":
        return Limit("tensor cores", _on_gpu(rig, probes.BIT_PRODUCTS) / TERMS)
    if not rig.is_cpu:
        return Limit("byte permutations", _on_gpu(rig, probes.BYTE_PRODUCTS))
    probe = partial(_native.Gf256(0x11D).probe, rig.device.variants["product"])
    return Limit("vector units", _on_every_thread(rig, lambda _: probe(20_000), probe(20_000)))


@cache
def field25519_products(rig: Rig) -> Limit:
    count = 200_000
    if rig.is_cpu:
        rate = _on_every_thread(rig, lambda _: _native.field_multiplication_probe(count), count)
    else:
        rate = _on_gpu(rig, probes.FIELD_PRODUCTS)
    return Limit("multiplier", rate)
