// Integers modulo 2^255 - 19 in five limbs of 51 bits, for 64-bit processors.
//
// The limbs of an element of weight w (see shared/curve/field.h) are below w (2^51 + 2^18).
#pragma once
#include <cstring>

#include "shared/constant_time.h"
#include "shared/words256.h"

struct Field51 {
  using Wide = unsigned __int128;
  static constexpr u64 MASK = (1ull << 51) - 1;

  u64 limb[5];

  // Takes a value below 2^255.
  static FW_INLINE Field51 from(const Words256& value) {
    u64 w[4];
    std::memcpy(w, &value, sizeof w);
    return {{w[0] & MASK, (w[0] >> 51 | w[1] << 13) & MASK, (w[1] >> 38 | w[2] << 26) & MASK,
             (w[2] >> 25 | w[3] << 39) & MASK, w[3] >> 12}};
  }

  // Once carried, the value is below 2 p, so that p goes into it at most once.
  FW_INLINE Words256 canonical() const {
    u64 excess = 19, tight[5], l[5];
    for (int i = 0; i < 5; i++)
      tight[i] = (limb[i] & MASK) + (i ? limb[i - 1] >> 51 : 19 * (limb[4] >> 51));
    for (int i = 0; i < 5; i++) excess = (tight[i] + excess) >> 51;
    u64 carry = 19 * excess;
    for (int i = 0; i < 5; i++) {
      l[i] = (tight[i] + carry) & MASK;
      carry = (tight[i] + carry) >> 51;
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

  FW_INLINE Field51 operator+(Field51 other) const {
    for (int i = 0; i < 5; i++) other.limb[i] += limb[i];
    return other;
  }

  // Adds 4 p.
  FW_INLINE Field51 operator-(Field51 other) const {
    for (int i = 0; i < 5; i++)
      other.limb[i] = limb[i] + 4 * (i == 0 ? MASK - 18 : MASK) - other.limb[i];
    return other;
  }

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

  FW_INLINE Field51 square() const {
    Wide column[5] = {};
    FW_UNROLL
    for (int i = 0; i < 5; i++) {
      FW_UNROLL
      for (int j = i; j < 5; j++)
        column[(i + j) % 5] +=
            Wide(i < j ? 2 * limb[i] : limb[i]) * (i + j < 5 ? limb[j] : 19 * limb[j]);
    }
    return carried(column);
  }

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
