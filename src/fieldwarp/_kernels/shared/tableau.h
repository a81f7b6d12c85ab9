// What both processors share of the distance search. _backends/protocols/distance.py explains
// tableaux, keys and candidates.
#pragma once
#include "shared/base.h"

namespace distance {

// A tile holds so many vectors, with word w of its vector v at [TILE * w + v].
constexpr int TILE = 32, WORD_BITS = 32;

struct Shape {
  // The first `check_words` of each vector count towards its weight. The rest are its signature.
  int vectors, check_words, words;

  FW_INLINE int tiles() const { return (vectors + TILE - 1) / TILE; }
  FW_INLINE int tile_size() const { return TILE * words; }
  FW_INLINE int size() const { return tiles() * tile_size(); }
  // Returns the place of a vector's first word.
  FW_INLINE int start(u32 vector) const { return vector / TILE * tile_size() + vector % TILE; }
  FW_INLINE bool is_classical() const { return words == check_words; }
};

// The keys of one trial are a permutation of 16 bits: four rounds, keyed by SplitMix64's output for
// that trial. A Word is a u32, or a vector of them.
class Keys {
 public:
  FW_INLINE Keys(u64 seed, u64 trial) {
    u64 x = seed + (trial + 1) * 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    rounds_ = x ^ x >> 31;
  }

  // Returns the column's key in the upper half, so that the lower one can say where the column is.
  template <class Word>
  FW_INLINE Word of(Word column) const {
    FW_UNROLL
    for (int round = 0; round < 4; round++) {
      column = (column ^ u32(rounds_ >> 16 * round)) * 0x9E35 & PLACE;
      column ^= column >> 7;
    }
    return column << 16;
  }

  static constexpr u32 PLACE = 0xFFFF;

 private:
  u64 rounds_;
};

// A word holds 32 elements of GF(2).
struct Bits {
  static constexpr int multiples = 1;

  FW_INLINE u32 times(int, u32 word) const { return word; }

  // Returns one bit for each element that is not zero.
  template <class Word>
  static FW_INLINE Word nonzeros(Word word) {
    return word;
  }
};

// A word holds four elements, each below 128.
struct Bytes {
  // Row m has the product of m + 1 with each element of the field, which has multiples + 1.
  const u8* products;
  i64 multiples;

  FW_INLINE u32 times(int m, u32 word) const {
    const u8* const row = products + m * (multiples + 1);
    u32 product = 0;
    FW_UNROLL
    for (int bit = 0; bit < WORD_BITS; bit += 8) product |= u32(row[word >> bit & 0xFF]) << bit;
    return product;
  }

  template <class Word>
  static FW_INLINE Word nonzeros(Word word) {
    return (word + 0x7F7F7F7F) & 0x80808080;
  }
};

}  // namespace distance
