"""Importing this module defines all the operators of `torch.ops.fieldwarp`.

A compiler defines those that it needs. Import this before you load a program from `torch.export`.
"""

from fieldwarp import aes, blake3, ed25519, erasure  # noqa: F401
from fieldwarp._calls.operators import OPERATORS
from fieldwarp._calls.torch_operators import register
from fieldwarp._untraced import teach_matmul

for _name in OPERATORS:
    register(_name)
teach_matmul()
