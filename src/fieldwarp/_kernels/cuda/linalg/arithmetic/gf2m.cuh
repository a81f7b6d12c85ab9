// The arithmetic of GF(2^m), with four elements in a word. A product with a constant is linear, so
// it is the sum of look-ups on 3 + 3 + 2 bits of each element. A byte permutation does four
// look-ups, and the whole product takes five instructions.
#pragma once
#include <ptx/bytes.cuh>
#include <ptx/shared_memory.cuh>
#include "chunk.cuh"
#include "shared/gf2m.h"

struct Gf2m {
  static constexpr int BITS = 8;

  // These are a constant's products with each value of the three bit fields.
  struct Factor {
    u32 low[2], middle[2], high;
  };

  // Each part has an entry for each value of a byte. Lying apart, they spread over all banks.
  struct Table {
    Chunk<4> low_and_middle[256];
    u32 high[256];
    u8 inverse[256];
  };

  // These are the three bit fields of each byte of a word, as the selectors of byte permutations.
  struct Operand {
    u32 low, middle, high;
  };

  const Table* table;
  gf2m::Modulus modulus;

  // Returns this field with its table in shared memory. Using it needs a barrier first.
  FW_INLINE Gf2m cached() const {
    __shared__ Table copy;
    for (u32 i = threadIdx.x; i < sizeof(Table) / 16; i += blockDim.x)
      reinterpret_cast<Chunk<4>*>(&copy)[i] = reinterpret_cast<const Chunk<4>*>(table)[i];
    return {&pinned(copy), modulus};
  }

  FW_INLINE Factor factor(u32 element) const {
    const Chunk<4> both = table->low_and_middle[element];
    return {{both.word[0], both.word[1]}, {both.word[2], both.word[3]}, table->high[element]};
  }

  FW_INLINE Operand operand(u32 elements) const {
    // Packing bytes into nibbles exchanges the middle two, so they are exchanged beforehand.
    const u32 word = __byte_perm(elements, 0, 0x3120);
    const auto pack = [](u32 fields) { return fields + (fields >> 12); };
    return {pack(word & 0x07070707), pack(word >> 3 & 0x07070707), pack(word >> 6 & 0x03030303)};
  }

  FW_INLINE u32 times(const Factor& by, const Operand& x) const {
    return select_bytes(by.low[0], by.low[1], x.low) ^
           select_bytes(by.middle[0], by.middle[1], x.middle) ^ select_bytes(by.high, 0, x.high);
  }

  FW_INLINE u32 add(u32 a, u32 b) const { return a ^ b; }
  FW_INLINE u32 subtract(u32 a, u32 b) const { return a ^ b; }
  FW_INLINE u32 multiply(u32 a, u32 b) const { return modulus.multiply(a, b); }
  FW_INLINE u32 invert(u32 element) const { return table->inverse[element]; }
};
