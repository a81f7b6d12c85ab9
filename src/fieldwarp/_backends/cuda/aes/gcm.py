"""Launching aes/gcm.cu."""

from collections.abc import Iterator

from fieldwarp._backends.aes_protocol import GcmBatch
from fieldwarp._backends.cuda.aes.launcher import THREADS_WITH_KEYS, Launcher, kernel
from fieldwarp._backends.cuda.kernel import ONE_BIT_TENSOR_CORES, WARP, Kernel
from fieldwarp._backends.protocols import Array

_STATE_BYTES = 64
# The matrix takes longer to set up than the table, and pads each segment to a multiple of 8 KiB.
_LEAST_FOR_MATRIX, _LEAST_SEGMENT_FOR_MATRIX = 128 << 20, 6 << 10

_BEGIN = kernel("gcm.cu", "gcm::begin", threads=256)
_CRYPT = kernel("gcm.cu", "gcm::crypt", threads=THREADS_WITH_KEYS)
_HASH = kernel("gcm.cu", "gcm::hash", threads=512, tables=False)
_HASH_BY_TABLE = kernel("gcm.cu", "gcm::hash_by_table", threads=512)
_HASH_BY_MATRIX = kernel("gcm.cu", "gcm::hash_by_matrix", threads=512)
_GATHER = kernel("gcm.cu", "gcm::gather", threads=128, tables=False)
_END = kernel("gcm.cu", "gcm::end", threads=256, tables=False)


def kernels(architecture: int) -> Iterator[Kernel]:
    yield from (_BEGIN, _CRYPT, _HASH, _HASH_BY_TABLE, _GATHER, _END)
    if architecture in ONE_BIT_TENSOR_CORES:
        yield _HASH_BY_MATRIX


def _hash_kernel(run: Launcher, batch: GcmBatch, segments: int) -> Kernel:
    if not isinstance(batch.keys, bytes):
        return _HASH
    repays = batch.data.data.size >= max(_LEAST_FOR_MATRIX, segments * _LEAST_SEGMENT_FOR_MATRIX)
    has_cores = run.gpu.architecture in ONE_BIT_TENSOR_CORES
    return _HASH_BY_MATRIX if repays and has_cores else _HASH_BY_TABLE


def launch(
    run: Launcher,
    batch: GcmBatch,
    *,
    decrypt: bool,
    tags: Array | None = None,
    verdicts: Array | None = None,
    in_place: bool = False,
) -> None:
    out, data, keys, nonces, associated = batch
    count = len(data)
    segments = run.segments(count, out if decrypt else data, associated)
    states = run.secret((segments.total, _STATE_BYTES)) if segments.total else None
    description = run.structure(
        *(out, data, nonces, associated, run.schedules(keys), segments),
        *(states, tags, verdicts, decrypt, in_place),
    )
    run.launch(_BEGIN, count, description, run.table(), resident=2)
    if not segments.total:
        return
    if not decrypt:
        run.launch(_CRYPT, segments.total * WARP, description, run.table())
    run.launch(_hash_kernel(run, batch, segments.total), segments.total * WARP, description)
    run.launch(_GATHER, segments.total, description)
    run.launch(_END, count, description)
    if decrypt:
        run.launch(_CRYPT, segments.total * WARP, description, run.table())
