// The fields of erasure codes.
//
// GF(2^8) has the polynomial 0x11D. GF(2^16) is built on it: the element low + high u, where
// u^2 = u + x^5, is the number low + 256 high. A factor below 256 thus multiplies each byte by
// itself, and the same transform serves both fields.
//
// Shards over GF(2^16) are stored as Leopard stores them. A symbol's bits are its coordinates in a
// Cantor basis. Each run of 64 bytes holds the low bytes of 32 symbols and then their high bytes,
// and a shorter last run is halved in the same way.
#pragma once
#include "shared/base.h"

namespace erasure {

constexpr u32 POLYNOMIAL = 0x11D;
constexpr int U_SQUARED_POWER = 5, RUN = 64;

// A map of 16 bits that is linear over GF(2).
struct SymbolMap {
  u16 images[16];

  FW_INLINE constexpr SymbolMap inverse() const {
    SymbolMap left = *this, right = {};
    for (int i = 0; i < 16; i++) right.images[i] = 1 << i;
    const auto add = [&](int to, int from) {
      left.images[to] ^= left.images[from], right.images[to] ^= right.images[from];
    };
    for (int bit = 0; bit < 16; bit++) {
      for (int i = bit + 1; !(left.images[bit] >> bit & 1); i++) add(bit, i);
      for (int i = 0; i < 16; i++)
        if (i != bit && left.images[i] >> bit & 1) add(i, bit);
    }
    return right;
  }
};

// Leopard gives its basis as polynomials in a root of 0x1002D. Here that root is this element,
// whose powers are all the nonzero ones.
constexpr u32 LEOPARD_ROOT = 0x0334;

// Returns the map from a stored symbol to its element.
FW_INLINE constexpr SymbolMap cantor_basis() {
  return {{0x0001, 0x00D7, 0x004E, 0x000B, 0x0013, 0x00D0, 0x009A, 0x007A, 0x010F, 0xD79A, 0x4ECA,
           0x0BB8, 0x1347, 0xD0E9, 0x9A0D, 0x7A0C}};
}

}  // namespace erasure
