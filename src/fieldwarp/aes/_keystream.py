"""AES-CTR as a generator of random numbers that several parties can share."""

import math
import operator
import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fieldwarp._arrays import Secret, locate
from fieldwarp._backends import CPU, choose_device, costs
from fieldwarp._backends.protocols import Shape, Transfer
from fieldwarp._backends.protocols.aes import BLOCK
from fieldwarp._backends.streams import refuse_recording
from fieldwarp._calls import Call
from fieldwarp._forks import this_process
from fieldwarp._untraced import untraced
from fieldwarp.aes._arguments import checked_block, checked_key, not_negative
from fieldwarp.aes._raw_operations import add_keystream

# How many integers' blocks are held at a time, on the CPU and on a GPU.
_CPU_DRAWS, _GPU_DRAWS = 1 << 15, 1 << 24


class Keystream(Secret):
    """A generator of the bytes that `ctr(key, counter, ...)` adds, the same on every device.

    New arrays are NumPy's or CuPy's, as `device` says. Each call moves on by the bytes that it
    uses, so threads that share a generator get different ones. A forked child would get its
    parent's, so it must call `seek` first, with an offset of its own.

    >>> stream = fw.aes.Keystream(bytes(16))
    >>> stream.random_bytes(4).tobytes().hex(), stream.tell()
    ('66e94bd4', 4)
    """

    @untraced
    def __init__(self, key: Any, counter: Any = bytes(BLOCK), *, device: str | None = None) -> None:
        self._key, self._counter = (
            checked_key(key),
            int.from_bytes(checked_block(counter, "the counter")),
        )
        self._device = choose_device(device, cpu_seconds=math.inf)
        self._offset, self._lock, self._process = 0, threading.Lock(), this_process()

    @untraced
    def tell(self) -> int:
        """Return the position in the stream, in bytes."""
        return self._offset

    @untraced
    def seek(self, offset: int) -> None:
        """Go to a position in the stream, in bytes."""
        offset = not_negative(offset, "the offset")
        if self._process is not this_process():
            self._lock = threading.Lock()  # A thread of the parent may have held the old one.
        with self._lock:
            self._offset, self._process = offset, this_process()

    def random_bytes(self, shape: int | Shape) -> Any:
        """Return a new uint8 array of the stream's next bytes."""
        return self.integers(shape, np.uint8)

    @untraced
    def integers(
        self,
        shape: int | Shape,
        dtype: DTypeLike = np.uint64,
        *,
        low: int | None = None,
        high: int | None = None,
    ) -> Any:
        """Return a new array of integers, filled as by `fill`."""
        _limits(np.dtype(dtype))
        refuse_recording("bytes")
        with self._device.activate():
            return self.fill(self._device.xp.empty(shape, dtype), low=low, high=high)

    @untraced
    def fill(self, out: Any, *, low: int | None = None, high: int | None = None) -> Any:
        """Fill an array of any kind and dtype, where it lives, with the stream's next bytes.

        With `high`, it gets integers from `low`, by default 0, to just below `high`. Each takes 16
        bytes, as a little-endian x, and is `low + x * (high - low) // 2**128`. So all values are
        equally likely to within one part in 2^64. A boolean is the lowest bit of a byte.
        """
        location = locate(out, "out")
        refuse_recording("bytes")
        if self._process is not this_process():
            raise RuntimeError(
                "this Keystream was made before a fork, and would repeat its parent's bytes; make"
                " one in each process, or seek to an offset that no other process uses"
            )
        with Call(location) as call:
            target = call.write(array := call.output(out))
            if low is None and high is None:
                self._fill_bytes(call, target)
                if array.dtype == np.bool_:
                    target &= 1
            else:
                # A view of floats may have another dtype, which is refused under the caller's name.
                is_float = "float" in str(dtype := getattr(out, "dtype", array.dtype))
                self._fill_integers(call, target, dtype if is_float else array.dtype, low, high)
            return call.finish()

    def _take(self, size: int) -> int:
        with self._lock:
            self._offset += size
            return self._offset - size

    def _fill_bytes(self, call: Call, target: Any) -> None:
        offset = self._take(target.size)
        call.run(
            lambda _, part: add_keystream(
                call, target[part], None, self._key, self._counter, offset, part.start
            ),
            target.size,
            multiple=BLOCK,
            seconds=target.size * costs.AES_BYTE,
        )

    def _fill_integers(
        self, call: Call, target: Any, dtype: np.dtype[Any], low: int | None, high: int | None
    ) -> None:
        if high is None:
            raise TypeError("low needs high")
        low, high, limits = operator.index(low or 0), operator.index(high), _limits(dtype)
        if not limits.min <= low < high <= limits.max + 1:
            raise ValueError(f"low = {low} and high = {high} are no range of values in {dtype}")
        width, step = dtype.itemsize, _CPU_DRAWS if call.worker is CPU else _GPU_DRAWS
        count = target.size // width
        offset, bounds = self._take(count * BLOCK), (low % 2**64, high - low - 1)

        def job(_: Transfer, part: slice) -> None:
            scratch = call.wiped(call.worker.empty((min(step, part.stop - part.start) * BLOCK,)))
            for start in range(part.start, part.stop, step):
                stop = min(start + step, part.stop)
                draws = scratch[: (stop - start) * BLOCK]
                add_keystream(call, draws, None, self._key, self._counter, offset, start * BLOCK)
                call.worker.aes.integers(
                    target[start * width : stop * width], draws, width, *bounds
                )

        call.run(job, count, multiple=1, seconds=count * 2 * BLOCK * costs.AES_BYTE)


def _limits(dtype: np.dtype[Any]) -> "np.iinfo[Any]":
    if not isinstance(dtype, np.dtype) or dtype.kind not in "iu" or not dtype.isnative:
        raise TypeError(f"the dtype must be a native integer type, not {dtype}")
    return np.iinfo(dtype)
