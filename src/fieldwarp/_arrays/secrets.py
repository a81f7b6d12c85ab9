"""Objects that hold keys."""

import os
import weakref
from typing import NoReturn

from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Array, Device


class Secret:
    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{type(self).__name__} holds keys, and cannot be pickled or copied")

    def _wipe_when_collected(self, array: Array, device: Device) -> None:
        weakref.finalize(self, _wipe, array, device, os.getpid())


def _wipe(array: Array, device: Device, owner: int) -> None:
    if device is not CPU and os.getpid() != owner:
        return  # A forked child has no use of its parent's GPU.
    # Any stream may still be reading the array, and any may get its memory next.
    with device.activate():
        device.synchronize()
        array.fill(0)
        device.synchronize()
