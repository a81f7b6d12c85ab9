"""AES-128, -192 and -256. Only `AESGCM` detects a change to the cipher text.

`data` is `bytes` or an array of any dtype, taken as its bytes in row-major order. The result is of
the same kind and on the same device: uint8, in the input's shape with the last axis counted in
bytes. `out` receives it instead, and may start where `data` does. `device` names where the work is
done, which by default is where the data lives.

A batch of messages is a list of `bytes`, an array with a row for each, or a `fieldwarp.Ragged`.
"""

from cryptography.exceptions import InvalidTag

from fieldwarp._untraced import give_counterparts
from fieldwarp.aes import _gcm_traced
from fieldwarp.aes._cbc import cbc_decrypt, cbc_encrypt
from fieldwarp.aes._gcm import AESGCM, Decrypted
from fieldwarp.aes._keystream import Keystream
from fieldwarp.aes._raw import ctr, ecb_decrypt, ecb_encrypt, xts_decrypt, xts_encrypt

__all__ = [
    "AESGCM",
    "Decrypted",
    "InvalidTag",
    "Keystream",
    "cbc_decrypt",
    "cbc_encrypt",
    "ctr",
    "ecb_decrypt",
    "ecb_encrypt",
    "xts_decrypt",
    "xts_encrypt",
]

give_counterparts(_gcm_traced.COUNTERPARTS)
