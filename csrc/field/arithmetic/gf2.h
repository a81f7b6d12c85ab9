// The arithmetic of GF(2), and what the other fields of characteristic 2 take from it.
#pragma once
#include "field/vectors.h"

namespace field {
namespace {

template <class Isa, class Stored = u8>
struct Characteristic2 : Isa {
  using Word = Stored;
  using Packed = Word;
  using Element = u32;
  static constexpr int STEP = 1;

  template <class T>
  static FW_INLINE T add(T a, T b) {
    return a ^ b;
  }

  template <class T>
  static FW_INLINE T subtract(T a, T b) {
    return a ^ b;
  }
};

// This multiplies in GF(2) by one bit at a time. Only the smallest eliminations use it.
template <class Isa>
struct Gf2 : Characteristic2<Isa> {
  using Vector = typename Isa::Vector;
  using Operand = Vector;
  static constexpr int PER_WORD = 8;

  explicit Gf2(const Field&) {}

  template <class T>
  static FW_INLINE T multiply(T a, T b) {
    return a & b;
  }

  static FW_INLINE void invert(void* out, const void* in, int count) {
    std::memcpy(out, in, count);
  }

  static FW_INLINE void prepare(Operand& operand, Vector vector) { operand = vector; }
  static FW_INLINE u32 factor(u32 bit) { return -bit; }
  static FW_INLINE Vector add_product(Vector sum, u32 factor, Operand operand) {
    return sum ^ (factor & operand);
  }
};

// Sets sums[i] to the sum of those of four terms that the bits of i pick.
template <class Vector>
FW_INLINE void sum_subsets(Vector (&sums)[16], const Vector* terms) {
  Vector sum = sums[0] = Vector{};
  FW_UNROLL
  for (int i = 1; i < 16; i++)  // In the order of Gray's code, one term changes at a time.
    sums[i ^ i / 2] = sum ^= terms[__builtin_ctz(i)];
}

}  // namespace
}  // namespace field
