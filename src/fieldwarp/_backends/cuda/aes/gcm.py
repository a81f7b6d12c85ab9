"""Launching aes/gcm.cu."""

import struct
from collections.abc import Callable, Iterator
from typing import Any

from fieldwarp._backends.cuda.aes import bulk
from fieldwarp._backends.cuda.aes.launcher import (
    LONGEST_SHORT,
    THREADS_WITH_KEYS,
    Launcher,
    kernel,
    schedule,
)
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import ONE_BIT_TENSOR_CORES, WARP, Kernel
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.aes import LONGEST_NONCE, GcmBatch
from fieldwarp._backends.protocols.spans import Spans

_STATE_BYTES = 64
_MOST_ASSOCIATED_ALONE = 256
_MESSAGE_ALONE = struct.Struct(f"256s7q8x{LONGEST_NONCE}s{_MOST_ASSOCIATED_ALONE}s")
# The matrix takes longer to set up than the table, and pads each segment to a multiple of 8 KiB.
_LEAST_FOR_MATRIX, _LEAST_SEGMENT_FOR_MATRIX = 128 << 20, 6 << 10
# In `crypt_in_bulk` a text's last, partial tile is slow. At most one tile in so many may be that.
_TILES_PER_PARTIAL = 10

_BEGIN = kernel("gcm.cu", "gcm::begin", threads=256)
_ALONE = kernel("gcm.cu", "gcm::alone", threads=256)
_CRYPT = kernel("gcm.cu", "gcm::crypt", threads=THREADS_WITH_KEYS)
_HASH = kernel("gcm.cu", "gcm::hash", threads=256, tables=False)
_HASH_BY_TABLE = kernel("gcm.cu", "gcm::hash_by_table", threads=512)
_HASH_BY_MATRIX = kernel("gcm.cu", "gcm::hash_by_matrix", threads=512)
_GATHER = kernel("gcm.cu", "gcm::gather", threads=128, tables=False)
_END = kernel("gcm.cu", "gcm::end", threads=256, tables=False)


def kernels(architecture: int) -> Iterator[Kernel]:
    yield from (_BEGIN, _ALONE, _CRYPT, _HASH, _HASH_BY_TABLE, _GATHER, _END)
    if architecture in ONE_BIT_TENSOR_CORES:
        yield _HASH_BY_MATRIX


def _has_one_key(batch: GcmBatch) -> bool:
    return isinstance(batch.keys, bytes) or len(batch.keys) == 1


def _is_for_bulk(run: Launcher, batch: GcmBatch, texts: Spans, segments: int) -> bool:
    """Return whether `crypt_in_bulk` is the faster kernel."""
    if not (bulk.repays(run.gpu, texts.data.size) and _has_one_key(batch)):
        return False
    is_whole = texts.offsets is None and not texts.sizes % bulk.TILE_BYTES
    partial = 0 if is_whole else min(len(texts), segments)
    return bool(partial * _TILES_PER_PARTIAL * bulk.TILE_BYTES <= texts.data.size)


def _hash_kernel(run: Launcher, batch: GcmBatch, segments: int) -> Kernel:
    if not _has_one_key(batch):
        return _HASH
    repays = batch.data.data.size >= max(_LEAST_FOR_MATRIX, segments * _LEAST_SEGMENT_FOR_MATRIX)
    has_cores = run.gpu.architecture in ONE_BIT_TENSOR_CORES
    return _HASH_BY_MATRIX if repays and has_cores else _HASH_BY_TABLE


def _is_valid(gpu: Gpu, verdict: Array | None) -> bool:
    return verdict is None or bool(gpu.download(verdict)[0])


def _launch_long(run: Launcher, batch: GcmBatch, verdict: Array | None, in_place: bool) -> bool:
    """Convert a batch of one message. A large one's verdict is read before it is decrypted.

    The caller then need not wait for the decryption, which follows on the stream.
    """
    decrypt, is_valid = verdict is not None, None

    def read_early() -> None:
        nonlocal is_valid
        if bulk.repays(run.gpu, batch.data.data.size):
            is_valid = _is_valid(run.gpu, verdict)

    with run:
        launch(run, batch, decrypt=decrypt, verdicts=verdict, in_place=in_place, between=read_early)
    return _is_valid(run.gpu, verdict) if is_valid is None else is_valid


def launch_one(
    run: Launcher,
    out: Array,
    data: Array,
    key: bytes,
    nonce: bytes,
    associated: Any,
    decrypt: bool,
) -> bool:
    """Convert one message, and return False if its tag is wrong."""
    gpu, size = run.gpu, data.size
    verdict = gpu.empty((1,)) if decrypt else None
    is_on_host, in_place = type(associated) is bytes, gpu.address(out) == gpu.address(data)
    fits = len(associated) <= _MOST_ASSOCIATED_ALONE and size + len(associated) <= LONGEST_SHORT
    # A short message's own kernel takes all else as parameters, but would not keep a refused text.
    if not (is_on_host and fits and size and out.size) or in_place:
        extra = Spans.uploaded(gpu, associated) if is_on_host else Spans(associated[None])
        batch = GcmBatch(
            Spans(out[None]), Spans(data[None]), key, Spans.uploaded(gpu, nonce), extra
        )
        return _launch_long(run, batch, verdict, in_place)
    message = _MESSAGE_ALONE.pack(
        *(schedule(key), gpu.address(out), out.size, gpu.address(data), size),
        *(gpu.address(verdict) if decrypt else 0, len(nonce), len(associated), nonce, associated),
    )
    gpu.launch(_ALONE, 1, message, gpu.address(run.table()))
    return _is_valid(gpu, verdict)


def launch(
    run: Launcher,
    batch: GcmBatch,
    *,
    decrypt: bool,
    tags: Array | None = None,
    verdicts: Array | None = None,
    in_place: bool = False,
    between: Callable[[], None] = lambda: None,
) -> None:
    """Launch the kernels of a batch.

    If there are segments to decrypt, `between` is called after the verdicts and before that.
    """
    out, data, keys, nonces, associated = batch
    count = len(data)
    texts, schedules = out if decrypt else data, run.schedules(keys)
    segments = run.segments(count, texts, associated)
    states = run.secret((segments.total, _STATE_BYTES)) if segments.total else None
    description = run.structure(
        *(out, data, nonces, associated, schedules, segments),
        *(states, tags, verdicts, decrypt, in_place),
    )
    run.launch(_BEGIN, count, description, run.table(), resident=2)
    if not segments.total:
        return
    threads = segments.total * WARP

    def crypt() -> None:
        if _is_for_bulk(run, batch, texts, segments.total):
            run.launch(bulk.GCM, threads, description, bulk.setup(run, bulk.GCM, schedules))
        else:
            run.launch(_CRYPT, threads, description, run.table())

    if not decrypt:
        crypt()
    run.launch(_hash_kernel(run, batch, segments.total), threads, description)
    run.launch(_GATHER, segments.total, description)
    run.launch(_END, count, description)
    if decrypt:
        between()
        crypt()
