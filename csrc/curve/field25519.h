// Integers modulo 2^255 - 19 in five limbs of 51 bits, for 64-bit processors and for vector lanes.
#pragma once
#include "shared/constant_time.h"
#include "shared/words256.h"

constexpr u64 LIMB_MASK = (1ull << 51) - 1;

// The Multiplier has product() and square(). It also has a BIAS such that each limb of BIAS p is at
// least that of an element of weight 3 (see shared/curve/field.h), and at most that of weight 4.
template <class Word, class Multiplier>
struct Limbs51 {
  using Limb = Double<Word>;
  Limb limb[5];

  // Converts a value, which has weight 1 if it is below 2^255. A value without lanes is copied to
  // all lanes.
  template <class Other>
  static FW_INLINE Limbs51 from(const Words<Other>& value) {
    const Double<Other> w[4] = {value.pair(0), value.pair(1), value.pair(2), value.pair(3)};
    return {{w[0] & LIMB_MASK, (w[0] >> 51 | w[1] << 13) & LIMB_MASK,
             (w[1] >> 38 | w[2] << 26) & LIMB_MASK, (w[2] >> 25 | w[3] << 39) & LIMB_MASK,
             w[3] >> 12}};
  }

  // Propagates the carries of any limbs, which leaves each below 2^51 + 2^18.
  FW_INLINE Limbs51 carried() const {
    Limbs51 tight;
    FW_UNROLL
    for (int i = 0; i < 5; i++)
      tight.limb[i] = (limb[i] & LIMB_MASK) + (i ? limb[i - 1] >> 51 : 19 * (limb[4] >> 51));
    return tight;
  }

  // Returns the value modulo p. Once carried it is below 2 p, so p is subtracted at most once.
  FW_INLINE Words<Word> canonical() const {
    const Limbs51 tight = carried();
    Limb excess = 19, l[5];
    for (int i = 0; i < 5; i++) excess = (tight.limb[i] + excess) >> 51;
    Limb carry = 19 * excess;
    for (int i = 0; i < 5; i++) {
      l[i] = (tight.limb[i] + carry) & LIMB_MASK;
      carry = (tight.limb[i] + carry) >> 51;
    }
    Words<Word> value;
    FW_UNROLL
    for (int i = 0; i < 4; i++) value.set_pair(i, l[i] >> 13 * i | l[i + 1] << (51 - 13 * i));
    return value;
  }

  static FW_INLINE Limbs51 choose(Word mask, const Limbs51& if_set, const Limbs51& if_clear) {
    using ::choose;
    Limbs51 chosen;
    for (int i = 0; i < 5; i++) chosen.limb[i] = choose(mask, if_set.limb[i], if_clear.limb[i]);
    return chosen;
  }

  FW_INLINE Limbs51 operator+(const Limbs51& other) const {
    Limbs51 sum;
    for (int i = 0; i < 5; i++) sum.limb[i] = limb[i] + other.limb[i];
    return sum;
  }

  FW_INLINE Limbs51 operator-(const Limbs51& other) const {
    Limbs51 difference;
    for (int i = 0; i < 5; i++)
      difference.limb[i] =
          limb[i] + Multiplier::BIAS * (i == 0 ? LIMB_MASK - 18 : LIMB_MASK) - other.limb[i];
    return difference;
  }

  FW_INLINE Limbs51 operator*(const Limbs51& other) const {
    return Multiplier::product(*this, other);
  }
  FW_INLINE Limbs51 square() const { return Multiplier::square(*this); }
};

// A Multiplier that uses 128-bit products. The limbs of an element of weight w are below w (2^51 +
// 2^18).
struct ScalarMultiplier {
  using Field = Limbs51<u32, ScalarMultiplier>;
  using Wide = unsigned __int128;
  static constexpr u64 BIAS = 4;

  static FW_INLINE Field product(const Field& a, const Field& b) {
    Wide column[5] = {};
    FW_UNROLL
    for (int k = 0; k < 5; k++) {
      FW_UNROLL
      for (int i = 0; i < 5; i++)
        column[k] += Wide(a.limb[i]) * (i <= k ? b.limb[k - i] : 19 * b.limb[k - i + 5]);
    }
    return carried(column);
  }

  static FW_INLINE Field square(const Field& a) {
    Wide column[5] = {};
    FW_UNROLL
    for (int i = 0; i < 5; i++) {
      FW_UNROLL
      for (int j = i; j < 5; j++)
        column[(i + j) % 5] +=
            Wide(i < j ? 2 * a.limb[i] : a.limb[i]) * (i + j < 5 ? a.limb[j] : 19 * a.limb[j]);
    }
    return carried(column);
  }

 private:
  // Columns are below 77 * 2^108, and the last below 5 * 2^108, so 19 times its carry fits a limb.
  static FW_INLINE Field carried(const Wide (&column)[5]) {
    Field result;
    u64 carry = 0;
    FW_UNROLL
    for (int i = 0; i < 5; i++) {
      const Wide sum = column[i] + carry;
      result.limb[i] = u64(sum) & LIMB_MASK;
      carry = sum >> 51;
    }
    result.limb[0] += 19 * carry;
    result.limb[1] += result.limb[0] >> 51;
    result.limb[0] &= LIMB_MASK;
    return result;
  }
};

using Field51 = ScalarMultiplier::Field;
