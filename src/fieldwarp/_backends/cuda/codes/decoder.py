"""Launching propagate.cu, sort.cu and solve.cu, which each give a shot to one thread block."""

from collections.abc import Iterator

import numpy as np

from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import WARP, Kernel, divide_up, instance, structure
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.decoder import WORD_BYTES, Model, Tables

_MOST_WARPS, _SORTED_BY_A_THREAD = 32, 8
# These are as in the kernels.
_ENTRY_BYTES, _DIGITS, _TEAM = 8, 256, 8
# No kernel declares more shared memory than this itself.
_DECLARED_BYTES = 128
# So many shots for each multiprocessor even out the last wave of a launch.
_WAVES = 16


def _warps_for(items: int) -> int:
    """Return the fewest warps that take the items, one a thread, in as few rounds as any can."""
    warps = max(divide_up(items, WARP), 1)
    return divide_up(warps, divide_up(warps, _MOST_WARPS))


def _propagate(warps: int, shared_bytes: int, is_whole: bool) -> Kernel:
    # The columns of a model that fits shared memory have short numbers.
    name = instance("decoding::propagate", "u16" if is_whole else "int", is_whole)
    return Kernel("codes/propagate.cu", name, warps * WARP, shared_bytes)


def _sort(warps: int) -> Kernel:
    return Kernel("codes/sort.cu", "decoding::sort<>", warps * WARP, warps * _DIGITS * WORD_BYTES)


def _solve(warps: int, shared_bytes: int) -> Kernel:
    name = instance("decoding::solve", shared_bytes > 0)
    return Kernel("codes/solve.cu", name, warps * WARP, shared_bytes)


def kernels(shared_bytes: int) -> Iterator[Kernel]:
    """Yield the largest launch of each kernel."""
    yield _sort(_MOST_WARPS)
    most = shared_bytes - _DECLARED_BYTES
    for is_whole in False, True:
        yield from (_propagate(_MOST_WARPS, most, is_whole), _solve(_MOST_WARPS, most * is_whole))


def _solver_words(tables: Tables, warps: int) -> int:
    """Return the size of solve.cu's room."""
    vectors = 1 + warps * WARP // _TEAM + tables.rows
    return vectors * (divide_up(tables.rows, 32) | 1) + 2 * tables.rows + tables.order


class CudaDecoder:
    def __init__(self, gpu: Gpu, model: Model) -> None:
        tables, self._gpu = model.tables(stride=WARP), gpu
        warps, most = _warps_for(tables.rows), gpu.shared_bytes - _DECLARED_BYTES
        propagation = (tables.columns + tables.state_size) * WORD_BYTES
        solver, entries = _solver_words(tables, warps) * WORD_BYTES, tables.columns * _ENTRY_BYTES
        self._near_columns = min(tables.columns, most // WORD_BYTES)
        is_whole = propagation <= most
        self._kernels = (
            _propagate(
                warps, propagation if is_whole else self._near_columns * WORD_BYTES, is_whole
            ),
            _sort(_warps_for(tables.columns // _SORTED_BY_A_THREAD)),
            _solve(warps, solver if solver <= most else 0),
        )
        room = max(entries, _ENTRY_BYTES, *(size for size in (propagation, solver) if size > most))
        self._shot_bytes = entries + room + -room % _ENTRY_BYTES
        if is_whole:
            tables = tables._replace(members=tables.members.astype(np.uint16))
        with gpu.activate():
            gpu.prepare(self._kernels)
            self._tables = [x if isinstance(x, int) else gpu.upload(x) for x in tables]
        self._model = structure(gpu, *self._tables)

    def decode(self, answers: Array, syndromes: Array) -> None:
        gpu = self._gpu
        # A quarter of the workspace serves, unless that leaves multiprocessors short of shots.
        fitting = max(gpu.workspace_bytes // self._shot_bytes, 1)
        part = max(fitting // 4, min(fitting, _WAVES * gpu.multiprocessors))
        workspace = gpu.empty((min(part, len(answers)), self._shot_bytes))
        for start in range(0, len(answers), part):
            arrays = answers[start : start + part], syndromes[start : start + part], workspace
            shots = structure(gpu, *map(gpu.window, arrays), self._near_columns)
            for kernel in self._kernels:
                gpu.launch(kernel, len(arrays[0]), self._model, shots)
