"""The GF(2^8) product on a GPU: which kernel, and in what pieces."""

import os
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from fieldwarp._backends.cuda.kernel import Kernel, divide_up, instance
from fieldwarp._backends.cuda.tables import karatsuba_weights
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.variants import choose_variant

if TYPE_CHECKING:
    from fieldwarp._backends.cuda.gpu import Gpu

_VARIABLE = "FIELDWARP_CUDA_PRODUCT"
_HOPPER = 90

# The constants of gf256_bit_planes.cuh.
TERMS, _TILE_ROWS, _TILE_COLUMNS, _STEP = 27, 128, 256, 256
_RING_BYTES = 16 * (_TILE_ROWS + _TILE_COLUMNS) * _STEP // 8
_SPREAD = Kernel("gf256_spread.cu", "gf256::spread", 128)
_MOST_WORKSPACE = 4 << 30
_STAGE_STEPS = (4, 2, 1)

# The rows, and words of columns, that a thread of the portable kernel makes.
_LARGE_PATCH, _SMALL_PATCH = (8, 4), (2, 1)


@cache
def _wgmma(steps: int) -> Kernel:
    name = instance("gf256::wgmma_product", steps)
    return Kernel("gf256_product_wgmma.cu", name, 384, _RING_BYTES)


@cache
def _portable(patch: tuple[int, int]) -> Kernel:
    return Kernel("gf256_product_portable.cu", instance("gf256::portable_product", *patch), 128)


def kernels(architecture: int) -> Iterator[Kernel]:
    yield from map(_portable, (_LARGE_PATCH, _SMALL_PATCH))
    if architecture == _HOPPER:
        yield _SPREAD
        yield from map(_wgmma, _STAGE_STEPS)


def product_variant(gpu: "Gpu") -> str:
    supported = ("wgmma", "portable") if gpu.architecture == _HOPPER else ("portable",)
    return choose_variant(_VARIABLE, supported)


def _suits_tensor_cores(rows: int, depth: int, columns: int) -> bool:
    """They take whole tiles and two launches, which small and thin products do not repay."""
    return min(rows, depth, columns) > 16 and rows * depth * columns > 1 << 25


class Product:
    """out = a b, or out += a b, in one field."""

    def __init__(self, gpu: "Gpu", polynomial: int, multipliers: Array) -> None:
        self._gpu, self._multipliers = gpu, multipliers
        self._weights = karatsuba_weights(polynomial)

    def __call__(self, out: Array, a: Array, b: Array, accumulate: bool) -> None:
        if product_variant(self._gpu) == "wgmma" and (
            os.environ.get(_VARIABLE) or _suits_tensor_cores(len(a), len(b), b.shape[1])
        ):
            self._on_tensor_cores(out, a, b, accumulate)
        else:
            self._portably(out, a, b.copy() if out is b else b, accumulate)

    def _portably(self, out: Array, a: Array, b: Array, accumulate: bool) -> None:
        gpu, (rows, columns) = self._gpu, out.shape

        def blocks(patch: tuple[int, int]) -> int:
            threads = divide_up(rows, patch[0]) * divide_up(columns, 4 * patch[1])
            return divide_up(threads, _portable(patch).threads)

        fills_card = min(rows, columns) >= 8 and blocks(_LARGE_PATCH) >= 2 * gpu.multiprocessors
        patch = _LARGE_PATCH if fills_card else _SMALL_PATCH
        windows = map(gpu.window, (out, a, b))
        table = gpu.address(self._multipliers)
        gpu.launch(_portable(patch), blocks(patch), *windows, int(accumulate), table)

    def _on_tensor_cores(self, out: Array, a: Array, b: Array, accumulate: bool) -> None:
        gpu, (rows, depth), columns = self._gpu, a.shape, b.shape[1]
        down, across = divide_up(rows, _TILE_ROWS), divide_up(columns, _TILE_COLUMNS)
        steps = divide_up(depth, _STEP)
        # Longer stages run faster, but the depth is padded to a whole number of them.
        stage_steps = next(length for length in _STAGE_STEPS if -steps % length <= steps // 16)
        stages = divide_up(steps, stage_steps)
        steps = stages * stage_steps
        line_bytes = TERMS * steps * _STEP // 8
        a_lines, b_lines = down * _TILE_ROWS, across * _TILE_COLUMNS
        if (a_lines + b_lines) * line_bytes > min(_MOST_WORKSPACE, gpu.memory_bytes // 8):
            self._in_halves(out, a, b, accumulate)
            return
        workspace = gpu.empty((a_lines + b_lines, line_bytes))
        a_bits = gpu.address(workspace)
        b_bits = a_bits + a_lines * line_bytes
        blocks = (a_lines + b_lines) // _SPREAD.threads * 2 * steps
        gpu.launch(_SPREAD, blocks, a_bits, b_bits, gpu.window(a), gpu.window(b), steps)
        gpu.launch(
            _wgmma(stage_steps),
            min(down * across, gpu.multiprocessors),
            gpu.window(out),
            a_bits,
            b_bits,
            stages,
            int(accumulate),
            self._weights,
        )

    def _in_halves(self, out: Array, a: Array, b: Array, accumulate: bool) -> None:
        """Halve the longest dimension, so that the bit matrices fit the workspace."""
        (rows, depth), columns = a.shape, b.shape[1]
        longest = max(rows, depth, columns)
        middle = divide_up(longest, 2 * _STEP) * _STEP
        for half in (slice(middle), slice(middle, None)):
            if longest == depth:
                self._on_tensor_cores(out, a[:, half], b[half], accumulate)
                accumulate = True
            elif longest == columns:
                self._on_tensor_cores(out[:, half], a, b[:, half], accumulate)
            else:
                self._on_tensor_cores(out[half], a[half], b, accumulate)
