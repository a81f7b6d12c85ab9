"""BLAKE3 of many messages or blocks at once."""

from typing import Any

from fieldwarp._backends import costs
from fieldwarp._calls import Cost, Operation, operands
from fieldwarp._calls.operators import operator
from fieldwarp._calls.results import Rows

__all__ = ["digests"]

DIGESTS = Operation(
    {"messages": operands.MESSAGES},
    Rows(32),
    Cost(costs.BLAKE3_BYTE, costs.MESSAGE),
    "blake3",
)


@operator("blake3_digests", DIGESTS)
def digests(messages: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Return the 32-byte digest of each message, as rows in the messages' library.

    `messages` is a batch as in `fieldwarp.aes`, or one flat message.

    >>> fw.blake3.digests(b"").hex()[:16]
    'af1349b9f5f9a1a6'
    >>> fw.blake3.digests(np.zeros((5, 1000), np.uint8)).shape
    (5, 32)
    """
    return DIGESTS.call((messages,), out, device, ())
