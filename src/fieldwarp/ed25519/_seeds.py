"""From one seed to its scalar, on the host, as RFC 8032 has it."""

from hashlib import sha512

from fieldwarp._backends.protocols.curve import SIZE


def clamped(scalar: bytes) -> bytes:
    """Clear bits 0, 1, 2 and 255 of a little-endian scalar, and set bit 254."""
    return (int.from_bytes(scalar, "little") & 2**254 - 8 | 2**254).to_bytes(SIZE, "little")


def expanded(secret: bytes) -> bytes:
    """Return the clamped scalar and the prefix of a seed. An expanded key stays as it is."""
    if len(secret) > SIZE:
        return secret
    digest = sha512(secret).digest()
    return clamped(digest[:SIZE]) + digest[SIZE:]
