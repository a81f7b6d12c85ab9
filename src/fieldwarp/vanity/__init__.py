"""Fresh keys whose address has a wanted form, for Yggdrasil, Tor, OpenSSH, Solana and WireGuard.

Every secret comes from the operating system, and no two results are related. A search indexes
tables by secret digits, so it is not constant-time.
"""

from fieldwarp.vanity._keys import Key
from fieldwarp.vanity._search import Search

__all__ = ["Key", "Search"]
