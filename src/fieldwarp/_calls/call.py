"""The state of one call: its stream, its views of the caller's arrays, and its copies of them."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, nullcontext
from typing import Any, Self

from fieldwarp._arrays.aliasing import overlap, start_together, writable_memory
from fieldwarp._arrays.libraries import adjacent_bytes, each_byte, shape_in_bytes
from fieldwarp._arrays.locations import Location, enter, locate
from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Array, Job, Shape, Transfer


class Call:
    """A context that works on the stream of the caller's data, and wipes its copies as it ends."""

    #: Whether `out` is the main operand's memory.
    in_place = False
    #: Whether the result is a secret that must be zeroed if the call raises from now on.
    withholds_result = False
    #: The caller's arrays that the call writes to, each with its location.
    changed: Sequence[tuple[Location, Any]] = ()
    #: The names of the operation's operands.
    names: Iterable[str] = ()
    #: It gives the result as the caller gets it, once that is filled.
    deliver: Callable[[], Any]

    def __init__(self, location: Location) -> None:
        #: The library and the device of the data, and so of the result.
        self.location = location
        #: The device that holds the data, and the one that computes.
        self.device = self.worker = location.device
        #: The name and the view of each operand so far. The main one comes first.
        self.viewed: list[tuple[str, Array]] = []
        #: The operands so far, as their forms have adopted them.
        self.inputs: list[Any] = []
        self._result: Array = None
        self._copies: list[Array] = []
        self._withheld: list[Array] = []
        self._unsettled: list[tuple[Array, Array]] = []
        self._context = None if location.device is CPU else enter(location)

    def __enter__(self) -> Self:
        if self._context:
            self._context.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        try:
            if error[0]:
                self._copies += self._withheld
            if error[0] and self.withholds_result:
                self._copies.append(self._result)
                self._note_changes()
            if self._copies:
                _wipe(self._copies)
        finally:
            if self._context:
                self._context.__exit__(*error)

    def wiped(self, array: Array) -> Array:
        """Return the array, which is zeroed as the call ends."""
        self._copies.append(array)
        return array

    def wiped_on_error(self, array: Array) -> Array:
        """Return the array, which is zeroed if the call raises. A traceback may keep it alive."""
        self._withheld.append(array)
        return array

    def join(self, location: Location) -> None:
        """Order the call on another library's stream too. Raise if that is on another device."""
        if location == self.location or location.device is self.device is CPU:
            return
        joined, both = enter(self.location, location), ExitStack()
        if self._context:
            both.push(self._context)
        self._context = both
        both.enter_context(joined)

    def view(self, value: Any, name: str) -> Array:
        """Return an operand as an array of the call's device. From another device, it is a copy."""
        library, device = location = locate(value, name)
        if device is self.device:
            if device is not CPU:
                self.join(location)
            array = library.view_memory(value, device)
        else:
            with enter(location):
                array = device.download(library.view_memory(value, device))
            if device is not CPU:
                self.wiped(array)
            # `bytes` are never pinned, so nothing has to wait for their upload.
            upload = self.device.start_upload if type(value) is bytes else self.device.upload
            array = self.wiped(upload(_portable(array)))
        self.viewed.append((name, array))
        return array

    def read(self, array: Array, rows: int | None = None) -> Array:
        """Return an array's bytes, flat or in so many rows. They are copied if they lie apart."""
        adjacent = adjacent_bytes(array, rows)
        if adjacent is None:
            return adjacent_bytes(self.wiped(each_byte(array).copy()), rows)
        return adjacent

    def write(self, array: Array, rows: int | None = None, *, aside: bool = False) -> Array:
        """Return room for an array's bytes. A copy, which `aside` forces, goes back in `settle`."""
        adjacent = None if aside else adjacent_bytes(array, rows)
        if adjacent is None:
            target = each_byte(array)
            self.copy_later(target, copy := self.wiped(self.device.empty(target.shape)))
            return adjacent_bytes(copy, rows)
        return adjacent

    def copy_later(self, target: Array, source: Array) -> None:
        """Have `settle` copy one array to another."""
        self._unsettled.append((target, source))

    def output(self, out: Any) -> Array:
        """Return a view of the array that the caller wants filled."""
        self.join(location := locate(out, "out"))
        target = writable_memory(out, location, "out")
        self.changed, self.deliver = [(location, out)], lambda: out
        return target

    def result(self, shape: Shape, out: Any, *, by_rows: bool = False) -> Array:
        """Return a view of `out`, or else new bytes of this shape. All operands are viewed by now.

        In place, `out` is the input's start or its extension; with `by_rows`, each row may be.
        """
        if out is None:
            self._result, self.deliver = self.location.library.allocate(shape, self.device)
            return self._result
        self._result = target = self.output(out)
        if target.nbytes != (size := math.prod(shape)):
            raise ValueError(f"out holds {target.nbytes} bytes, but the result has {size}")
        for name, source in self.viewed:
            if not overlap(target, source, self.device):
                continue
            if name != self.viewed[0][0]:
                raise ValueError(f"out overlaps {name}")
            self.in_place = start_together(target, source, self.device, by_rows)
            if not self.in_place:
                raise ValueError(
                    "out overlaps the input; it must start where that does, or be apart from it"
                )
        return target

    def run(self, job: Job, size: int, *, multiple: int, seconds: float) -> None:
        """Have the worker do a job: on threads, through its pipeline, or at once on GPU data."""
        if size and self.worker is self.device is not CPU:
            job(Transfer(), slice(0, size))
        elif size:
            with nullcontext() if self.worker is CPU else self.location.library.lending_memory():
                self.worker.in_pieces(job, size, multiple=multiple, seconds=seconds)

    def settle(self) -> None:
        """Bring the copies that `write` made back to their outputs, which are then filled."""
        while self._unsettled:
            target, copy = self._unsettled.pop()
            target[...] = copy

    def finish(self) -> Any:
        """Settle the result, and return it as an array of the caller's library."""
        if self._unsettled:
            self.settle()
        if self.changed:
            self._note_changes()
        return self.deliver()

    def _note_changes(self) -> None:
        for location, out in self.changed:
            location.library.note_change(out)


def _portable(array: Array) -> Array:
    """Return a host array in a dtype that CuPy has too, with the same bytes."""
    if array.dtype.isnative and array.dtype.char in "?bBhHiIlLqQefdFD":
        return array
    if array.itemsize in (1, 2, 4, 8):
        return array.view(f"u{array.itemsize}")
    return each_byte(array).reshape(shape_in_bytes(array))


def _wipe(arrays: list[Array]) -> None:
    """Zero all of the arrays, even after an error or Ctrl-C."""
    try:
        while arrays:
            each_byte(arrays.pop()).fill(0)
    finally:
        if arrays:
            _wipe(arrays)
