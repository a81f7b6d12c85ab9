"""Launching propagate.cu, sort.cu and solve.cu, which each give a shot to one thread block."""

from collections.abc import Iterator

import numpy as np

from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import WARP, Kernel, divide_up, instance, structure
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.decoder import WORD_BYTES, Model, Tables

_MOST_WARPS = 32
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


def _propagate(warps: int, shared_bytes: int) -> Kernel:
    # The columns of a model whose beliefs fit shared memory have short numbers.
    name = instance("decoding::propagate", "u16" if shared_bytes else "int", shared_bytes > 0)
    return Kernel("codes/propagate.cu", name, warps * WARP, shared_bytes)


def _sort(warps: int) -> Kernel:
    return Kernel("codes/sort.cu", "decoding::sort<>", warps * WARP, warps * _DIGITS * WORD_BYTES)


def _solve(warps: int, shared_bytes: int) -> Kernel:
    name = instance("decoding::solve", shared_bytes > 0)
    return Kernel("codes/solve.cu", name, warps * WARP, shared_bytes)


def kernels(shared_bytes: int) -> Iterator[Kernel]:
    """Yield the largest launch of each kernel."""
    yield _sort(_MOST_WARPS)
    for room in 0, shared_bytes - _DECLARED_BYTES:
        yield from (_propagate(_MOST_WARPS, room), _solve(_MOST_WARPS, room))


def _solver_words(tables: Tables, warps: int) -> int:
    """Return the size of solve.cu's room."""
    vectors = 1 + warps * WARP // _TEAM + tables.rows
    return vectors * (divide_up(tables.rows, 32) | 1) + 2 * tables.rows + tables.order


class CudaDecoder:
    def __init__(self, gpu: Gpu, model: Model) -> None:
        tables, self._gpu = model.tables(stride=WARP), gpu
        warps = _warps_for(tables.rows)
        rooms = [tables.columns + tables.state_size, _solver_words(tables, warps)]
        rooms = [words * WORD_BYTES for words in rooms]
        shared = [room if room + _DECLARED_BYTES <= gpu.shared_bytes else 0 for room in rooms]
        self._kernels = (
            _propagate(warps, shared[0]),
            _sort(_warps_for(tables.columns // 8)),
            _solve(warps, shared[1]),
        )
        entries = tables.columns * _ENTRY_BYTES
        room = max(
            entries, *(room for room, fits in zip(rooms, shared, strict=True) if not fits), 0
        )
        self._shot_bytes = divide_up(entries + room + 1, _ENTRY_BYTES) * _ENTRY_BYTES
        if shared[0]:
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
            shots = b"".join(map(gpu.window, arrays))
            for kernel in self._kernels:
                gpu.launch(kernel, len(arrays[0]), self._model, shots)
