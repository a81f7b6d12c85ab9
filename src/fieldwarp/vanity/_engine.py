"""The rounds of a search. Each draws secrets, runs a kernel, and checks the hits with libsodium.

A round's secrets are an AES-256 keystream under a key from the operating system, so no two are
related. The stepping methods also try the scalars up to `reach` steps of 8 to either side of each
secret. Those scalars are related, and are called a family.
"""

import os
import random
import time
from collections import defaultdict
from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

import numpy as np
from nacl import bindings as sodium

from fieldwarp._arrays import NATIVE, Location
from fieldwarp._backends import CPU, DeviceError, choose_device, costs
from fieldwarp._backends.protocols import Transfer
from fieldwarp._backends.protocols.aes import BLOCK
from fieldwarp._backends.protocols.curve import SIZE
from fieldwarp._backends.protocols.key_filter import KeyFilter
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._backends.threads import thread_count
from fieldwarp._calls import Call
from fieldwarp.ed25519._seeds import clamped

# Rounds grow fourfold until one takes _FULL_ROUND_SECONDS, or _NARROW_ROUND_SECONDS if it has too
# few secrets to fill the device. The secrets of a round stay within 512 MiB.
_FULL_ROUND_SECONDS, _NARROW_ROUND_SECONDS = 0.02, 0.1
_FIRST_TRIES, _MOST_SECRETS = 256, 1 << 24
_MEAN_HITS = 256
# A family is kept so small that few have a second hit, which could not be released.
_HITS_PER_FAMILY = 1 / 16


class Method(Enum):
    """How secrets become public keys. The values are the names of kernels."""

    SEEDS = "seed_search"
    EDWARDS_STEPS = "edwards_search"
    MONTGOMERY_STEPS = "montgomery_search"


_PUBLIC_KEY: dict[Method, Callable[[bytes], bytes]] = {
    Method.SEEDS: lambda seed: sodium.crypto_sign_seed_keypair(seed)[0],
    Method.EDWARDS_STEPS: sodium.crypto_scalarmult_ed25519_base_noclamp,
    Method.MONTGOMERY_STEPS: sodium.crypto_scalarmult_base,
}


class Hit(NamedTuple):
    """A key pair that passed the filter. `secret` is a seed or a clamped scalar."""

    secret: bytes
    public: bytes

    def __repr__(self) -> str:
        return f"<Hit: {self.public.hex()}>"


class Round(NamedTuple):
    """The number of keys that a round tried, and its hits, grouped by family."""

    tried: int
    #: At most one hit of a family may be released: its secret gives away the others'.
    families: list[list[Hit]]


class Engine:
    def __init__(self, method: Method, device: str | None, *, tries: float) -> None:
        """Pick and test the device. "auto" goes by `tries`, the expected number of tries."""
        self._method, self._tries = method, _FIRST_TRIES
        self._seconds_per_try = costs.SEARCH_SEED if method is Method.SEEDS else costs.SEARCH_STEP
        seconds = tries * self._seconds_per_try / thread_count()
        self._device = choose_device(device, cpu_seconds=seconds)
        self.device = self._device.name
        on_cpu = self._device is CPU
        self._width = thread_count() if on_cpu else self._device.curve.width(method.value)
        self._planted_round()

    def rate(self) -> float:
        """Return the tries per second, measured once the rounds have reached their full size."""
        while True:
            before, start = self._tries, time.perf_counter()
            tried = self._planted_round()
            if self._tries == before:
                return tried / (time.perf_counter() - start)

    def round(self, wanted: KeyFilter) -> Round:
        return self._round(os.urandom(32), wanted, *self._size(wanted.chance))

    def _planted_round(self) -> int:
        """Run a round that must find a known key, and return the number of tries.

        Without this test, a kernel that misses hits would search for ever.
        """
        key, (count, reach), chooser = os.urandom(32), self._size(0), random.SystemRandom()
        step = chooser.randint(1, reach) * chooser.choice((-1, 1)) if reach else 0
        planted = self._hit(key, chooser.randrange(count), step)
        tried, families = self._round(key, KeyFilter.of_key(planted.public), count, reach)
        if [planted] not in families:
            raise DeviceError(f"the search on {self.device} missed a key that it was known to try")
        return tried

    def _size(self, chance: float) -> tuple[int, int]:
        """Return the number of secrets for a round, and the number of steps to either side."""
        curve, rarity = self._device.curve, 1 / max(chance, 2**-256)
        tries = min(self._tries, _MEAN_HITS * rarity)
        reach = int(max(min(curve.reach, rarity * _HITS_PER_FAMILY / 2, tries / 2), 1))
        reach = 0 if self._method is Method.SEEDS else reach
        count = min(int(tries) // (2 * reach or 1), _MOST_SECRETS)
        return count - count % self._width or count, reach

    def _round(self, key: bytes, wanted: KeyFilter, count: int, reach: int) -> Round:
        device, start, tried = self._device, time.perf_counter(), count * (2 * reach or 1)
        found: list[tuple[int, int]] = []
        planned = self._tries  # Threads that share the engine must not each add their growth.

        def job(_: Transfer, part: slice) -> None:
            secrets = device.empty((part.stop - part.start, SIZE))
            try:
                device.aes.ctr(secrets.reshape(-1), None, key, part.start * SIZE // BLOCK, 0)
                hits = device.curve.search(self._method.value, Spans(secrets), wanted, reach)
            finally:
                secrets.fill(0)
            found.extend((part.start + index, step) for index, step in hits.tolist())

        with Call(Location(NATIVE, device)) as call:
            call.run(job, count, multiple=1, seconds=tried * self._seconds_per_try)
        enough = _NARROW_ROUND_SECONDS if count < self._width else _FULL_ROUND_SECONDS
        if 2 * tried > planned and time.perf_counter() - start < enough:
            self._tries = 4 * planned
        families = defaultdict(list)
        for index, step in found:
            hit = self._hit(key, index, step)
            if not wanted.passes(hit.public):
                raise DeviceError(f"{self.device} found a key that libsodium does not confirm")
            families[index].append(hit)
        return Round(tried, list(families.values()))

    def _hit(self, key: bytes, index: int, step: int) -> Hit:
        """Derive a hit from the round's key alone, without trusting what the kernel computed."""
        drawn = np.empty(SIZE, np.uint8)
        CPU.aes.ctr(drawn, None, key, index * SIZE // BLOCK, 0)
        secret = drawn.tobytes()
        if self._method is not Method.SEEDS:
            secret = (int.from_bytes(clamped(secret), "little") + 8 * step).to_bytes(SIZE, "little")
        return hit_of(self._method, secret)


def hit_of(method: Method, secret: bytes) -> Hit:
    """Return the secret together with the public key that libsodium derives from it."""
    if method is not Method.SEEDS and secret != clamped(secret):
        raise DeviceError("a step of the search left the clamped scalars")
    return Hit(secret, _PUBLIC_KEY[method](secret))
