"""Launching transform.cu."""

import math
from itertools import pairwise

from fieldwarp._backends import additive_fft, costs
from fieldwarp._backends.additive_fft import Effort
from fieldwarp._backends.cuda.erasure.tables import Sums, upload
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import Kernel, divide_up, instance, structure
from fieldwarp._backends.protocols.shards import RUN, Cauchy, Recipe

_TILE, _MOST_LEVELS = 512, 8
# A room of this size gives every pass enough tiles to keep a card busy.
_ROOM_BYTES = 512 << 20
KERNELS = _INTERPOLATE, _EVALUATE = [
    Kernel("erasure/transform.cu", instance("erasure::take_levels", up), 128, _TILE * RUN)
    for up in (True, False)
]


def least(targets: int, sources: int, columns: int) -> float:
    """Return a time that no plan beats, which is far quicker to work out than `quickest`."""
    rows = targets + sources
    products = min(targets * sources, rows * math.log2(min(targets, sources)) / 2)
    column = (
        rows * (costs.GPU_FFT_SHARD + 2 * costs.SHARD_TRAFFIC) + products * costs.GPU_FFT_PRODUCT
    )
    return costs.SHARD_TABLES + columns * column


def quickest(recipe: Recipe, columns: int) -> tuple[float, int]:
    """Return the least time for shards of so many bytes, and the levels that give it."""
    assert isinstance(recipe.matrix, Cauchy)
    if (efforts := recipe.prepared.get(Effort)) is None:
        efforts = recipe.prepared[Effort] = additive_fft.efforts(recipe.matrix)
    return min((_seconds(each, recipe.matrix, columns), each.levels) for each in efforts)


def _seconds(effort: Effort, matrix: Cauchy, columns: int) -> float:
    rows = effort.source_blocks + effort.target_blocks << effort.levels
    passes, parts = len(_passes(effort.levels)), divide_up(rows * columns, _ROOM_BYTES)
    column = (
        sum(matrix.shape) * costs.GPU_FFT_SHARD
        + rows * passes * 2 * costs.SHARD_TRAFFIC
        + (rows * effort.levels / 2 + effort.couplings) * costs.GPU_FFT_PRODUCT
        + effort.derivatives
        * (costs.SHARD_TRAFFIC if matrix.space.is_wide else costs.GPU_FFT_PRODUCT)
    )
    # A thread couples the blocks of sources one after another.
    waits = 2 * passes * costs.LAUNCH + effort.source_blocks * costs.GPU_FFT_BLOCK_LATENCY
    return costs.SHARD_TABLES + parts * waits + columns * column


def _passes(levels: int) -> list[tuple[int, int]]:
    """Return the bottom and the top level of each pass of the interpolation."""
    return list(pairwise([0, levels] if levels <= _MOST_LEVELS else [0, levels // 2, levels]))


def combine(gpu: Gpu, sums: Sums, recipe: Recipe, levels: int) -> None:
    """Make the sums by a transform of so many levels, a part of the columns at a time."""
    assert isinstance(recipe.matrix, Cauchy)
    if (plan := recipe.prepared.get((Effort, levels))) is None:
        plan = recipe.prepared[Effort, levels] = additive_fft.plan(recipe.matrix, levels)
    tables = (
        *(sums.sources, *plan.sources, sums.targets, *plan.targets, sums.addends),
        *(plan.twiddles, plan.slopes, plan.couplings),
    )
    _kept, addresses = upload(gpu, *(each.tobytes() for each in tables))

    # Targets need room only between two passes.
    passes, cells = _passes(levels), sums.shape.pieces(RUN)
    source_rows, target_rows = plan.sources.shards.size, plan.targets.shards.size
    rows = source_rows + target_rows * (len(passes) > 1)
    most = max(min(_ROOM_BYTES, gpu.workspace_bytes) // (rows * 2 * RUN), 1)
    pairs = divide_up(cells, 2 * divide_up(cells, 2 * most))
    room = gpu.empty((rows * pairs * 2 * RUN,))
    target_room = gpu.address(room) + source_rows * pairs * 2 * RUN
    job = structure(
        gpu,
        (room, *addresses[:4], len(plan.sources.starts)),
        (target_room, *addresses[4:8], len(plan.targets.starts)),
        *addresses[8:],
        *(levels, plan.is_wide, sums.shape.argument),
    )
    launches = [(_INTERPOLATE, source_rows, *each) for each in passes]
    launches += [(_EVALUATE, target_rows, *each) for each in reversed(passes)]
    for first in range(0, cells, 2 * pairs):
        columns = min(2 * pairs, cells - first)
        for kernel, height, bottom, top in launches:
            tiles = (height >> top - bottom) * divide_up(columns, _TILE >> top - bottom)
            gpu.launch(kernel, tiles, structure(gpu, job, first, columns), bottom, top)
