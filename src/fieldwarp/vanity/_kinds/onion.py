"""Tor's onion services, version 3."""

import os
from base64 import b32encode, b64encode
from hashlib import sha3_256

from fieldwarp.ed25519._files import TOR_PUBLIC, TOR_SECRET, encoded_pair
from fieldwarp.ed25519._seeds import expanded
from fieldwarp.vanity._address_kind import AddressKind, Export
from fieldwarp.vanity._engine import Method
from fieldwarp.vanity._numerals import Numerals

_VERSION = b"\x03"


class Onion(AddressKind):
    method = Method.EDWARDS_STEPS
    trail = ".onion"
    longest = 49  # The next character holds the sign of x, which stepping does not compute.
    alphabet = "abcdefghijklmnopqrstuvwxyz234567"
    alphabet_in_words = "a-z and 2-7"
    numerals = Numerals(alphabet, 52, padding=4)
    no_suffix = "an onion address ends in a checksum and a version: use a prefix"

    def address(self, public: bytes) -> str:
        checksum = sha3_256(b".onion checksum" + public + _VERSION).digest()[:2]
        return b32encode(public + checksum + _VERSION).decode().lower() + self.trail

    def export(self, secret: bytes, public: bytes) -> Export:
        return self._export_expanded(secret + os.urandom(32), public)

    def bare_prefix(self, typed: str) -> str:
        return typed.removesuffix(self.trail)

    def from_seed(self) -> AddressKind:
        return _OnionFromSeed()

    def _export_expanded(self, secret: bytes, public: bytes) -> Export:
        files = {
            "hostname": f"{self.address(public)}\n".encode(),
            "hs_ed25519_public_key": TOR_PUBLIC + public,
            "hs_ed25519_secret_key": TOR_SECRET + secret,
        }
        return Export(files, f"ED25519-V3:{b64encode(secret).decode()}")


class _OnionFromSeed(Onion):
    method = Method.SEEDS

    def export(self, secret: bytes, public: bytes) -> Export:
        files, text = self._export_expanded(expanded(secret), public)
        return Export(files | {"key.pem": encoded_pair(secret, "pkcs8")[0]}, text)


KIND = Onion()
