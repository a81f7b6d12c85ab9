"""AES on the CPU: our kernels where the processor suits them, and else OpenSSL."""

from typing import Any

from fieldwarp import _native
from fieldwarp._backends.cpu.aes.openssl import OpenSslAes
from fieldwarp._backends.protocols import HostBytes
from fieldwarp._backends.protocols.aes import BLOCK, GcmBatch
from fieldwarp._backends.protocols.spans import Keys, Spans
from fieldwarp._backends.variants import choose_variant

VARIANTS = (*_native.aes_instruction_sets(), "openssl")


def kernels() -> OpenSslAes:
    name = choose_variant("FIELDWARP_CPU_AES", VARIANTS)
    return OpenSslAes() if name == OpenSslAes.name else NativeAes(name)


class NativeAes(OpenSslAes):
    """The extension's kernels. OpenSSL keeps the few jobs at which it is as fast."""

    def __init__(self, instruction_set: str) -> None:
        self.name = instruction_set
        self._kernels = own = _native.AesKernels(instruction_set)
        # These need no Python, whose time would show beside a short message's.
        vars(self).update(ecb=own.ecb, cbc_one=own.cbc_one, gcm_one=own.gcm_one)

    def ctr(
        self, out: HostBytes, data: HostBytes | None, key: bytes, counter: int, skip: int
    ) -> None:
        if data is None:
            super().ctr(out, data, key, counter, skip)
        else:
            self._kernels.ctr(out, data, key, counter.to_bytes(BLOCK, "little"), skip)

    def xts(
        self,
        out: HostBytes,
        data: HostBytes,
        key: bytes,
        first: int,
        sector_size: int,
        decrypt: bool,
    ) -> None:
        self._kernels.xts(out, data, key, first.to_bytes(BLOCK, "little"), sector_size, decrypt)

    def cbc(self, out: Spans, data: Spans, keys: Keys, ivs: Spans, decrypt: bool) -> None:
        self._kernels.cbc(_pair(out), _pair(data), _pair(keys), _pair(ivs), decrypt)

    def gcm(self, batch: GcmBatch, verdicts: HostBytes | None, in_place: bool) -> None:
        self._kernels.gcm(*_pairs(batch), verdicts, in_place)

    def gcm_part(self, batch: GcmBatch, tag: HostBytes, decrypt: bool) -> None:
        self._kernels.gcm_part(*_pairs(batch), tag, decrypt)


def _pair(messages: Keys) -> tuple[Any, Any]:
    return (messages, None) if isinstance(messages, bytes) else (messages.data, messages.offsets)


def _pairs(batch: GcmBatch) -> tuple[Any, Any, Any, Any, Any]:
    out, data, keys, nonces, associated = map(_pair, batch)
    return out, data, keys, nonces, associated
