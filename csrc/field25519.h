// Integers modulo 2^255 - 19 in five limbs of 51 bits, for 64-bit processors.
//
// An element is "tight" when its limbs are below 2^51 + 2^18, and "loose" below 2^54.
#pragma once
#include <cstring>

#include "shared/constant_time.h"
#include "shared/words256.h"

struct Field51 {
  using Wide = unsigned __int128;
  static constexpr u64 MASK = (1ull << 51) - 1;

  u64 limb[5];

  // Takes a value below 2^255. The result is tight.
  static FW_INLINE Field51 from(const Words256& value) {
    u64 w[4];
    std::memcpy(w, &value, sizeof w);
    return {{w[0] & MASK, (w[0] >> 51 | w[1] << 13) & MASK, (w[1] >> 38 | w[2] << 26) & MASK,
             (w[2] >> 25 | w[3] << 39) & MASK, w[3] >> 12}};
  }

  // Takes a tight element, which is below 2 p, so that p goes into it at most once.
  FW_INLINE Words256 canonical() const {
    u64 excess = 19, l[5];
    for (int i = 0; i < 5; i++) excess = (limb[i] + excess) >> 51;
    u64 carry = 19 * excess;
    for (int i = 0; i < 5; i++) {
      l[i] = (limb[i] + carry) & MASK;
      carry = (limb[i] + carry) >> 51;
    }
    const u64 w[4] = {l[0] | l[1] << 51, l[1] >> 13 | l[2] << 38, l[2] >> 26 | l[3] << 25,
                      l[3] >> 39 | l[4] << 12};
    Words256 value;
    std::memcpy(&value, w, sizeof w);
    return value;
  }

  static FW_INLINE Field51 choose(u32 mask, const Field51& if_set, const Field51& if_clear) {
    Field51 chosen;
    for (int i = 0; i < 5; i++) chosen.limb[i] = ::choose(mask, if_set.limb[i], if_clear.limb[i]);
    return chosen;
  }

  // Does not carry: a sum of up to seven tight elements is loose.
  FW_INLINE Field51 operator+(Field51 other) const {
    for (int i = 0; i < 5; i++) other.limb[i] += limb[i];
    return other;
  }

  // Adds 2 p, so `other` must be tight, and counts as two tight terms of a sum.
  FW_INLINE Field51 operator-(Field51 other) const {
    for (int i = 0; i < 5; i++)
      other.limb[i] = limb[i] + 2 * (i == 0 ? MASK - 18 : MASK) - other.limb[i];
    return other;
  }

  // Takes loose elements. The result is tight.
  FW_INLINE Field51 operator*(const Field51& other) const {
    Wide column[5] = {};
    FW_UNROLL
    for (int k = 0; k < 5; k++) {
      FW_UNROLL
      for (int i = 0; i < 5; i++)
        column[k] += Wide(limb[i]) * (i <= k ? other.limb[k - i] : 19 * other.limb[k - i + 5]);
    }
    return carried(column);
  }

  FW_INLINE Field51 square() const { return *this * *this; }

 private:
  // Columns are below 77 * 2^108, and the last below 5 * 2^108, so 19 times its carry fits a limb.
  static FW_INLINE Field51 carried(const Wide (&column)[5]) {
    Field51 result;
    u64 carry = 0;
    FW_UNROLL
    for (int i = 0; i < 5; i++) {
      const Wide sum = column[i] + carry;
      result.limb[i] = u64(sum) & MASK;
      carry = sum >> 51;
    }
    result.limb[0] += 19 * carry;
    result.limb[1] += result.limb[0] >> 51;
    result.limb[0] &= MASK;
    return result;
  }
};
