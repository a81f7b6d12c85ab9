"""Reed-Solomon erasure codes, with the same bytes as ISA-L, zfec, Backblaze and Leopard.

A shard is `bytes`, or an array of shape (..., L) whose last axis is taken as its bytes. Leading
axes are a batch of stripes, each coded by itself. Several shards are a list of them, or one array
of shape (..., count, L). A result is such an array, in the library and on the device of the first
shard, or a list of `bytes` if that is a buffer. `out` receives it instead, in either form. `device`
names where the work is done, which by default is where the shards live.
"""

from fieldwarp._untraced import give_counterparts
from fieldwarp.erasure import _traced
from fieldwarp.erasure._code import ReedSolomon
from fieldwarp.erasure._errors import InconsistentShards, NotEnoughShards

__all__ = ["InconsistentShards", "NotEnoughShards", "ReedSolomon"]

give_counterparts(_traced.COUNTERPARTS)
