"""Launching limits.cu, whose loops show what a card can do at most."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fieldwarp._backends.cuda.device import CudaDevice
from fieldwarp._backends.cuda.linalg import arithmetic
from fieldwarp._backends.cuda.linalg.families import FAMILIES
from fieldwarp._backends.cuda.linalg.product import product_variant, product_variants
from fieldwarp._backends.cuda.runtime.kernel import Argument, Kernel, instance
from fieldwarp._backends.protocols.linalg import FieldSpec

_LINES_BYTES = (64 + 256) * 32


class Probe(NamedTuple):
    kernel: Kernel
    steps: int
    #: One thread does so many in one step.
    operations: int
    arguments: tuple[Argument, ...] = ()


def _kernel(name: str, shared_bytes: int = 0) -> Kernel:
    return Kernel("limits.cu", f"limits::{name}", 256, shared_bytes)


LOOK_UPS = Probe(_kernel("look_ups"), 4096, 8)
FIELD_PRODUCTS = Probe(_kernel("field_products"), 128, 2)


def _products(family: arithmetic.Family, variant: str) -> Kernel:
    if variant == "portable":
        return _kernel(instance("word_products", family.name))
    return _kernel(instance(f"{variant}_products", family.has_byte_terms), _LINES_BYTES)


def kernels(architecture: int) -> Iterator[Kernel]:
    yield from (LOOK_UPS.kernel, FIELD_PRODUCTS.kernel)
    for family in FAMILIES.values():
        yield from (
            _products(family, variant) for variant in product_variants(architecture, family)
        )


def of_products(gpu: CudaDevice, spec: FieldSpec) -> tuple[str, Probe, int]:
    """Return what bounds a field's product: a name, a probe, and operations to a multiply-add."""
    field = gpu.field(spec).arithmetic
    variant = product_variant(gpu, field.family)
    kernel = _products(field.family, variant)
    if variant == "portable":
        return (
            "integer units",
            Probe(
                kernel,
                2048,
                8 * 8 * field.family.word_bytes // field.family.bits,
                (field.constants,),
            ),
            1,
        )
    return "tensor cores", Probe(kernel, 512, 4 * 128 * field.family.step), field.plans[0].products


def prepare(gpu: CudaDevice, probe: Probe) -> tuple[Callable[[], None], int]:
    """Return a function that runs the probe on the whole card, and how many operations that is."""
    blocks = 24 * gpu.multiprocessors
    threads = blocks * probe.kernel.threads
    data = gpu.upload(
        np.random.default_rng(0).integers(0, 256, 4 * threads + _LINES_BYTES, np.uint8)
    )

    def run() -> None:
        gpu.launch(probe.kernel, blocks, gpu.address(data), probe.steps, *probe.arguments)

    return run, threads * probe.steps * probe.operations
