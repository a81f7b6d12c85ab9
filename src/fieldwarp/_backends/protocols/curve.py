"""The primitives of Ed25519, X25519 and the searches, over a device that runs shared/curve.

Operands are `Spans` on the device. An input of one row serves every item.
"""

from abc import ABC, abstractmethod
from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends.protocols import curve_tables
from fieldwarp._backends.protocols.device import Array, HostBytes, Memory
from fieldwarp._backends.protocols.key_filter import KeyFilter
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._forks import cached_property

#: A seed, a scalar and an encoded point each have so many bytes.
SIZE = 32
#: The hits that a search has room for.
MOST_HITS = 4096


class Form(IntEnum):
    """What the input of `base_multiples` is, and what its output."""

    SCALAR_TO_POINT = 0
    SEED_TO_POINT = 1
    SECRET_TO_X25519 = 2


class Curve(ABC):
    #: The constant-time table takes digits of so many bits.
    secret_bits: int
    #: A table that is indexed directly takes digits of so many bits, 8 or 16.
    variable_time_bits: int
    #: How many steps a search takes at most from each scalar, in each direction.
    reach: int
    #: The most bytes of messages that `sign_changing` copies at a time.
    most_copied: int

    def __init__(self, device: Memory) -> None:
        self._device = device
        self._steps = cache(lambda walk: self._table(curve_tables.steps(walk, self.reach)))

    def _table(self, entries: HostBytes) -> Array:
        with self._device.lasting():
            return self._device.upload(entries)

    @abstractmethod
    def _run(self, work: str, count: int, out: Spans, *inputs: Spans, option: int = 0) -> None: ...

    def _prepare(self, *works: str) -> None:  # noqa: B027
        """Announce the kernels that are about to run, which a GPU can compile side by side."""

    @abstractmethod
    def _arranged(self, table: HostBytes) -> HostBytes:
        """Lay out a table of [window, entry, byte] for this device's constant-time choice."""

    @abstractmethod
    def width(self, work: str) -> int:
        """Return how many items of that work the device does at once."""

    def _tabulate(self, point: Spans, bits: int, windows: int) -> Array:
        """Return a table whose entry [i, w] is the `Addend` of (i + 1) 2^(bits w) times a point."""
        table = self._device.empty((1 << bits - 1, windows * 3 * SIZE))
        self._run("tabulation", len(table), Spans(table), point, option=bits)
        return table.reshape(len(table), windows, -1)

    def _variable_time_table_of(self, point: Spans) -> Spans:
        return _row(self._tabulate(point, self.variable_time_bits, 256 // self.variable_time_bits))

    @cached_property
    def _secret_table(self) -> Spans:
        device, bits = self._device, self.secret_bits
        with device.lasting():
            base = Spans.uploaded(device, curve_tables.BASE_POINT)
            table = device.download(self._tabulate(base, bits, 256 // bits + 1))
            return _row(device.upload(self._arranged(table.swapaxes(0, 1).copy())))

    @cached_property
    def _variable_time_table(self) -> Spans:
        with self._device.lasting():
            base = Spans.uploaded(self._device, curve_tables.BASE_POINT)
            return self._variable_time_table_of(base)

    def base_multiples(self, out: Spans, values: Spans, form: Form) -> None:
        self._prepare("base_multiples", "tabulation")
        self._run("base_multiples", len(out), out, values, self._secret_table, option=form)

    def signing_keys(self, out: Spans, secrets: Spans) -> None:
        """Make the keys that `sign` takes, from seeds or from scalars with their prefixes."""
        self._prepare("signing", "base_multiples", "tabulation", "expansion")
        scalars, expanded, public = (Spans(out.data[:, part]) for part in np.s_[:32, :64, 64:])
        if secrets.sizes == SIZE:
            self._run("expansion", len(out), expanded, secrets)
        else:
            expanded.data[...] = secrets.data
        self.base_multiples(public, scalars, Form.SCALAR_TO_POINT)

    def sign(self, out: Spans, keys: Spans, messages: Spans) -> None:
        """Sign messages that nothing can change, into memory that nothing else can.

        A key is its scalar, the prefix of its nonces, and the public key that we derived. The
        kernel reads each message twice, and reads R back from `out`. A change in between would give
        two signatures with one nonce, and so reveal the key.
        """
        self._run("signing", len(out.data), out, keys, messages, self._secret_table)

    def sign_changing(self, out: Spans, keys: Spans, messages: Spans) -> None:
        """Sign messages that others may write to meanwhile, from copies of a bounded size."""
        if messages.data.size <= self.most_copied:
            self._sign_copy(out, keys, messages)
        elif len(messages) == 1:
            self._sign_long(out, keys, Spans(messages.data.reshape(1, -1)))
        else:
            middle = len(out) // 2
            for half in (0, middle), (middle, len(out)):
                self.sign_changing(*(each.part(*half) for each in (out, keys, messages)))

    @abstractmethod
    def _sign_copy(self, out: Spans, keys: Spans, messages: Spans) -> None:
        """Copy all the messages, and sign the copy."""

    def _sign_long(self, out: Spans, keys: Spans, message: Spans) -> None:
        """Sign one row of more than `most_copied` bytes, which may change, under each key."""
        self._sign_copy(out, keys, message)

    def multiply_add(self, out: Spans, a: Spans, b: Spans, c: Spans) -> None:
        """Compute a b + c modulo the group's order, for any 256-bit values."""
        self._run("multiply_add", len(out), out, a, b, c)

    def verify(
        self, verdicts: Spans, keys: Spans, signatures: Spans, messages: Spans, zip215: bool
    ) -> None:
        count = len(verdicts.data)
        # A key's own table costs about one verification for each of its rows.
        has_table = count >= 1 << self.variable_time_bits and len(keys) == 1
        work = "one_key_verification" if has_table else "verification"
        self._prepare(work, "tabulation")
        tables = [self._variable_time_table]
        if has_table:
            tables.append(self._variable_time_table_of(keys))
        self._run(work, count, verdicts, keys, signatures, messages, *tables, option=zip215)

    def exchange(self, out: Spans, secrets: Spans, peers: Spans) -> None:
        self._run("exchange", len(out), out, secrets, peers)

    def search(self, work: str, secrets: Spans, wanted: KeyFilter, reach: int) -> NDArray[np.int64]:
        """Return a row for each hit: its secret's index, and how many eights it lies from that.

        `work` is "seed_search", "edwards_search" or "montgomery_search". The first has no reach.
        """
        self._prepare(work, "tabulation")
        device = self._device
        parts: tuple[Array, ...] = wanted.bitmap, wanted.heads, wanted.residues
        hits, filters = (
            device.xp.zeros((MOST_HITS + 1, 2), np.int64),
            map(device.start_upload, parts),
        )
        steps = self._steps(work)[:reach] if reach else hits[:0]
        inputs = secrets, self._variable_time_table, *map(_row, (*filters, steps))
        self._run(work, len(secrets), _row(hits), *inputs, option=wanted.modulus)
        found = device.download(hits)
        return found[1 : 1 + found[0, 0]]


def _row(array: Array) -> Spans:
    return Spans(array.reshape(-1).view(np.uint8)[None])
