"""Objects that hold keys."""

import atexit
import os
import weakref
from typing import Any, NoReturn

from fieldwarp._arrays.locations import Location, enter, locate
from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Array, Device
from fieldwarp._backends.streams import is_capturing

#: CUDA graphs may read the keys of these objects, and nothing tells when a graph ends.
_in_graphs: set["Secret"] = set()
#: These arrays wait for the next wipe, since waiting for their GPU would have spoilt a capture.
_put_off: list[tuple[Array, Device, int]] = []


class Secret:
    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{type(self).__name__} holds keys, and cannot be pickled or copied")

    def _wipe_when_collected(self, array: Array, device: Device) -> None:
        weakref.finalize(self, _wipe, array, device, os.getpid())

    def _outlive_graphs(self) -> None:
        _in_graphs.add(self)

    def _copy_in_graph(self, value: Any) -> Any:
        """Return a copy of an array on a GPU, which the graph being captured makes at each replay.

        The graph also wipes it, if this object is collected within the capture.
        """
        library, device = location = locate(value, "the key")
        with enter(location):
            copy = library.view_memory(value, device).copy()
            weakref.finalize(self, _wipe_in_graph, copy, location, device.capture(), os.getpid())
            return library.wrap(copy, device)


def is_in_a_graph(value: Any) -> bool:
    """Return whether a value is an array on a GPU, and a CUDA graph is being captured."""
    return hasattr(value, "ndim") and is_capturing() and locate(value, "the key").device is not CPU


def _wipe(array: Array, device: Device, owner: int) -> None:
    if device is not CPU and os.getpid() != owner:
        return  # A forked child has no use of its parent's GPU.
    if device is not CPU and is_capturing():
        _put_off.append((array, device, owner))
        return
    # Any stream may still be reading the array, and any may get its memory next.
    with device.activate():
        device.synchronize()
        array.fill(0)
        device.synchronize()
    if device is not CPU:
        _wipe_what_was_put_off()


def _wipe_in_graph(array: Array, location: Location, capture: int, owner: int) -> None:
    if is_capturing():
        with enter(location):
            if location.device.capture() == capture:
                array.fill(0)
                return
    _wipe(array, location.device, owner)


@atexit.register
def _wipe_what_was_put_off() -> None:
    while _put_off and not is_capturing():
        _wipe(*_put_off.pop())
