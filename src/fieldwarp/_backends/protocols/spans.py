"""The messages of a batch, as kernels take them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    from fieldwarp._backends.protocols.device import Memory


@dataclass(slots=True)
class Spans:
    """Contiguous rows, at any distance; or flat bytes, with int64 offsets from 0 to their end.

    Where one key or one piece of associated data serves a whole batch, it is a single row.
    """

    data: Any
    offsets: Any = None

    @classmethod
    def of_bytes(cls, message: bytes) -> Self:
        return cls(np.frombuffer(message, np.uint8)[None])

    @classmethod
    def uploaded(cls, device: "Memory", message: bytes) -> Self:
        """Upload one message. It must be no secret, since nothing wipes it."""
        return cls(device.start_upload(cls.of_bytes(message).data))

    def __len__(self) -> int:
        return len(self.data) if self.offsets is None else len(self.offsets) - 1

    @property
    def sizes(self) -> Any:
        """The size of every row as an int, or else an array with that of each message."""
        return self.data.shape[1] if self.offsets is None else self.offsets[1:] - self.offsets[:-1]

    def size_range(self) -> tuple[int, int]:
        """Return the sizes of the shortest and of the longest message."""
        sizes = self.sizes
        return (sizes, sizes) if isinstance(sizes, int) else (int(sizes.min()), int(sizes.max()))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.data) if self.offsets is None else map(self.item, range(len(self)))

    def item(self, index: int) -> Any:
        """Return one message of a batch on the host."""
        if self.offsets is None:
            return self.data[index if len(self) > 1 else 0]
        return self.data[self.offsets[index] : self.offsets[index + 1]]

    def part(self, start: int, stop: int) -> "Spans":
        """Return some of the messages. A single row serves every part."""
        if self.offsets is None:
            return Spans(self.data[start:stop]) if len(self) > 1 else self
        offsets = self.offsets[start : stop + 1]
        return Spans(self.data[int(offsets[0]) : int(offsets[-1])], offsets - offsets[0])


#: One key for all messages, on the host; or on the device, a row for each or one for all.
Keys = bytes | Spans
