"""Private keys, and what is made with them."""

import operator
import os
from collections.abc import Iterable
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from fieldwarp._arrays import NATIVE, Location, Secret, enter
from fieldwarp._arrays.locations import HOST_BUFFER
from fieldwarp._arrays.secrets import is_in_a_graph
from fieldwarp._backends import CPU, choose_device, costs
from fieldwarp._backends.protocols import Array, Device, Shape
from fieldwarp._backends.protocols.curve import SIZE, Form
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._backends.streams import is_capturing, refuse_recording
from fieldwarp._backends.threads import thread_count
from fieldwarp._calls import Call, Operation, operands
from fieldwarp._calls.items import items
from fieldwarp._calls.operands import Held, is_listed, locate_batch
from fieldwarp._calls.results import failures, shape_like
from fieldwarp._calls.text import refuse_text_rows
from fieldwarp._files.paths import FilePath
from fieldwarp._forks import cached_property
from fieldwarp._untraced import traceable, untraced
from fieldwarp.ed25519._files import Password, load_secret, write_pair
from fieldwarp.ed25519._from_seeds import public_keys_of, require_no_pair, sign_with_seeds
from fieldwarp.ed25519._operations import SIGN, SIGNING_KEYS, base_multiples
from fieldwarp.ed25519._pairs import starts_with_pair
from fieldwarp.ed25519._seeds import expanded

_MULTIPLES = base_multiples("scalars", operands.Form(partial(items, size=SIZE)))


@untraced
def scalar_base_mult(scalars: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Return the encoded point s B for each s, any 256-bit little-endian value, without clamping.

    >>> fw.ed25519.scalar_base_mult((1).to_bytes(32, "little")).hex()[:8]
    '58666666'
    """
    return _MULTIPLES.call((scalars,), out, device, (Form.SCALAR_TO_POINT,))


class PrivateKeys(Secret):
    """A batch of private keys, made by `generate`, `load` or one of the `from_` methods.

    It keeps a copy of its secrets, which it wipes when it is collected, and cannot be pickled.
    Results are in the library that the secrets came in. `device` names where the keys are used.

    >>> keys = fw.ed25519.PrivateKeys.generate(3)
    >>> signatures = keys.sign([b"one", b"two", b"three"])
    >>> fw.ed25519.verify_each(keys.public_keys(), signatures, [b"one", b"2", b"three"])
    array([ True, False,  True])
    """

    #: A row for each key: its seed, or else its scalar and its prefix.
    _secrets: Array
    _shape: Shape
    _location: Location
    _device: str | None
    _worker: Device

    def __init__(self) -> None:
        raise TypeError("use PrivateKeys.from_seeds or PrivateKeys.generate")

    @classmethod
    @traceable
    def from_seeds(cls, seeds: Any, *, device: str | None = None) -> Self:
        """Return keys from 32-byte seeds, which are RFC 8032's private keys."""
        if is_in_a_graph(seeds):
            unread: Any = UnreadKeys.of(None, device)
            unread._seeds = unread._copy_in_graph(seeds)
            return unread  # type: ignore[no-any-return]
        return cls._reading(seeds, device)

    @classmethod
    @untraced
    def _reading(cls, seeds: Any, device: str | None) -> Self:
        """Return keys that have read the seeds, which a trace or a capture refuses."""
        with Call(locate_batch(seeds, "seeds")) as call:
            keys = cls._copying(call, seeds, "seeds", SIZE, device)
            require_no_pair(keys._secrets, call.device)
            return keys

    @classmethod
    @untraced
    def from_key_pairs(cls, pairs: Any, *, device: str | None = None) -> Self:
        """Return keys from seeds that their public keys follow, as in libsodium, Go and Solana."""
        with Call(locate_batch(pairs, "key pairs")) as call:
            keys = cls._copying(call, pairs, "key pairs", 2 * SIZE, device)
            refuse_text_rows(keys._secrets, call.device, "key pair")
            claimed, keys._secrets = keys._secrets[:, SIZE:], keys._secrets[:, :SIZE]
            derived = call.wiped_on_error(keys._signing.rows)[:, 2 * SIZE :]
            if (wrong := failures((derived == claimed).all(axis=1))).size:
                raise ValueError(
                    f"key pair {wrong[0]} does not end in the public key of its seed;"
                    " a scalar and a prefix go to from_expanded"
                )
            return keys

    @classmethod
    @untraced
    def from_expanded(cls, expanded: Any, *, device: str | None = None) -> Self:
        """Return keys from a clamped scalar and a prefix each, as Tor keeps them without a seed."""
        with Call(locate_batch(expanded, "expanded keys")) as call:
            keys = cls._copying(call, expanded, "expanded keys", 2 * SIZE, device)
            refuse_text_rows(keys._secrets, call.device, "expanded key")
            low, high = keys._secrets[:, 0], keys._secrets[:, SIZE - 1]
            if (wrong := failures((low & 7 == 0) & (high >> 6 == 1))).size:
                raise ValueError(
                    f"expanded key {wrong[0]} does not start with a clamped scalar;"
                    " a seed and a public key go to from_key_pairs"
                )
            # One seed in 32 looks clamped.
            if len(keys) and starts_with_pair(keys._secrets, call.device, Form.SEED_TO_POINT):
                raise ValueError("expanded key 0 is a seed and its public key; use from_key_pairs")
            return keys

    @classmethod
    @untraced
    def generate(cls, count: int, *, device: str | None = None) -> Self:
        """Return fresh keys from the operating system. Their results are NumPy or CuPy arrays."""
        count = operator.index(count)
        if count < 0:
            raise ValueError(f"the number of keys must not be negative, but is {count}")
        holder = choose_device(device, cpu_seconds=_cpu_seconds(count))
        refuse_recording("keys")
        seeds = np.frombuffer(bytearray(os.urandom(count * SIZE)), np.uint8).reshape(count, SIZE)
        location = Location(NATIVE, holder)
        with enter(location):
            keys = cls._holding(holder.upload(seeds), (count, SIZE), location, device)
        if holder is not CPU:
            seeds.fill(0)
        return keys

    @classmethod
    @untraced
    def load(
        cls,
        paths: FilePath | Iterable[FilePath],
        *,
        password: Password = None,
        device: str | None = None,
    ) -> Self:
        """Return a key from each PKCS#8, OpenSSH, Solana or Tor file. Their results are `bytes`.

        `password` may be a function without arguments, which is called for each key that has one.
        """
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        secrets = [load_secret(path, password) for path in paths]
        size = max(map(len, secrets), default=SIZE)  # If one key is expanded, all become so.
        joined = bytearray().join(secrets if size == SIZE else map(expanded, secrets))
        del secrets  # A traceback would lead to these copies, which cannot be wiped.
        with Call(HOST_BUFFER) as call:
            rows = call.wiped_on_error(np.frombuffer(joined, np.uint8).reshape(-1, size))
            return cls._holding(rows, (len(rows), SIZE), HOST_BUFFER, device)

    @classmethod
    def _copying(cls, call: Call, value: Any, name: str, size: int, device: str | None) -> Self:
        """Return keys that hold a copy of the items. It is wiped at once if the call raises."""
        call.device.refuse_capture("it checks the keys; make them before the capture")
        secrets = call.wiped_on_error(items(call, value, name, size).data.copy())
        return cls._holding(secrets, shape_like(value, len(secrets), SIZE), call.location, device)

    @classmethod
    def _holding(cls, secrets: Array, shape: Shape, location: Location, device: str | None) -> Self:
        keys = cls.__new__(cls)
        keys._wipe_when_collected(secrets, location.device)
        keys._secrets, keys._shape, keys._location, keys._device = secrets, shape, location, device
        seconds = _cpu_seconds(len(secrets))
        keys._worker = choose_device(device, holder=location.device, cpu_seconds=seconds)
        location.device.synchronize()  # A call on any stream may follow.
        return keys

    @property
    def device(self) -> str:
        """The device on which public keys are derived, as "cpu" or "cuda:N"."""
        return self._worker.name

    @traceable
    def public_keys(self) -> Any:
        """Return the 32-byte public keys, in the library and the shape that the secrets had."""
        form = Form.SEED_TO_POINT if self._has_seeds else Form.SCALAR_TO_POINT
        if self._location.device is not CPU and is_capturing():
            self._outlive_graphs()
        with Call(self._location) as call:
            target = call.write(call.result(self._shape, None), len(self))
            self._derive(call, _MULTIPLES, target, self._secrets[:, :SIZE], form)
            return call.finish()

    @traceable
    def sign(self, messages: Any, *, out: Any = None, device: str | None = None) -> Any:
        """Return a row of 64 bytes that signs each message: under a key each, or one key for all.

        The result is on a GPU if the messages or the keys are, and else in the messages' library.
        The first call also derives the public keys, which are part of each signature.
        """
        if self._location.device is not CPU and is_capturing():
            self._outlive_graphs()
        options = type(messages) is not bytes and not is_listed(messages), out is not None
        return SIGN.call((messages, self._signing), out, device or self._device, options)

    @untraced
    def save(
        self,
        path: FilePath,
        *,
        format: Literal["pkcs8", "openssh"] = "pkcs8",
        password: bytes | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write a single key to a file of mode 0600, and its public key to that name + ".pub"."""
        if len(self) != 1:
            raise ValueError(f"a file holds one key, not {len(self)}; save keys[i] for each")
        if not self._has_seeds:
            raise ValueError("an expanded key has no seed, which is what a key file holds")
        with enter(self._location):
            seed = self._location.device.download(self._secrets).tobytes()
        write_pair(os.fspath(path), seed, format, password, overwrite)

    @property
    def _has_seeds(self) -> bool:
        return bool(self._secrets.shape[1] == SIZE)

    @cached_property
    def _signing(self) -> Held:
        """The rows that signing takes: each key's scalar, its prefix and its public key."""
        if is_capturing():  # Calls outside the graph will use them too.
            with (holder := self._location.device).lasting():
                return self._derive_signing(Location(NATIVE, holder))
        held = self._derive_signing(self._location)
        self._location.device.synchronize()  # A call on any stream may follow.
        return held

    def _derive_signing(self, location: Location) -> Held:
        with Call(location) as call:
            signing = call.wiped_on_error(call.device.empty((len(self), 3 * SIZE)))
            self._wipe_when_collected(signing, call.device)
            self._derive(call, SIGNING_KEYS, signing, self._secrets)
        return Held(signing, self._location)

    def _derive(
        self, call: Call, operation: Operation, out: Array, rows: Array, *options: Any
    ) -> None:
        operation.compute(call, [Spans(out)], [Spans(rows)], self.device, options)

    def __len__(self) -> int:
        return len(self._secrets)

    @untraced
    def __getitem__(self, index: int | slice) -> Self:
        """Return a copy of one key, or of a slice of them."""
        if not isinstance(index, slice):
            if not -len(self) <= operator.index(index) < len(self):
                raise IndexError(f"there is no key {index} among {len(self)}")
            index = slice(index, index + 1 or None)
        with enter(self._location):
            secrets = self._secrets[index].copy()
            return self._holding(secrets, (len(secrets), SIZE), self._location, self._device)

    def __repr__(self) -> str:
        return f"<PrivateKeys: {len(self)} on {self.device}>"


def _cpu_seconds(count: int) -> float:
    return count * costs.BASE_POINT / thread_count()


class UnreadKeys(PrivateKeys):
    """Keys from a trace or a capture, whose seeds have no values yet. Each call reads them."""

    _seeds: Any

    @classmethod
    def of(cls, seeds: Any, device: str | None) -> Self:
        keys = object.__new__(cls)
        keys._seeds, keys._device = seeds, device
        return keys

    @classmethod
    def _holding(cls, *arguments: Any) -> Any:
        return PrivateKeys._holding(*arguments)

    def public_keys(self) -> Any:
        return public_keys_of(self._seeds, self._device)

    def sign(self, messages: Any, *, out: Any = None, device: str | None = None) -> Any:
        return sign_with_seeds(self._seeds, messages, out, device or self._device)

    def __getattr__(self, name: str) -> Any:
        """Serve the other methods from keys that have read the seeds."""
        if name not in PrivateKeys.__annotations__:
            raise AttributeError(f"'PrivateKeys' object has no attribute {name!r}")
        if "_read" not in vars(self):
            self._read = PrivateKeys._reading(self._seeds, self._device)
        return getattr(self._read, name)
