"""Launching aes/gcm.cu."""

from fieldwarp._backends.aes_protocol import GcmBatch
from fieldwarp._backends.cuda.aes.launcher import THREADS_WITH_KEYS, Launcher, kernel
from fieldwarp._backends.cuda.kernel import WARP
from fieldwarp._backends.protocols import Array

_STATE_BYTES = 64

_BEGIN = kernel("gcm.cu", "gcm::begin", threads=256)
_CRYPT = kernel("gcm.cu", "gcm::crypt", threads=THREADS_WITH_KEYS)
_HASH = [kernel("gcm.cu", "gcm::hash", one, threads=512, tables=one) for one in (False, True)]
_GATHER = kernel("gcm.cu", "gcm::gather", threads=128, tables=False)
_END = kernel("gcm.cu", "gcm::end", threads=256, tables=False)
KERNELS = (_BEGIN, _CRYPT, *_HASH, _GATHER, _END)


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
    run.launch(_HASH[isinstance(keys, bytes)], segments.total * WARP, description)
    run.launch(_GATHER, segments.total, description)
    run.launch(_END, count, description)
    if decrypt:
        run.launch(_CRYPT, segments.total * WARP, description, run.table())
