// The arithmetic of an odd prime below 2^31, with an element in each 32-bit lane.
#pragma once
#include "field/arithmetic/primes.h"

namespace field {
namespace {

// GF(p) uses Shoup's multiplication: with b 2^32 / p known, one high product gives the quotient of
// a b by p, or one less.
template <class Isa>
struct Gfp : Isa {
  using Word = u32;
  using Packed = Word;
  using Element = u32;
  using Words = typename Isa::Vector;
  using Vector = typename Isa::Vector;
  static constexpr int PER_WORD = 1, TILE_ROWS = 4, TILE_VECTORS = 1, STEP = 1;

  struct Operand {
    Vector value, quotient;
  };

  explicit Gfp(const Field& field)
      : modulus(field.prime),
        radix{factor(modulus.factor(1).scaled),
              factor(-modulus.factor(modulus.factor(1).scaled).quotient)} {}

  template <class T>
  FW_INLINE T add(T a, T b) const {
    return smaller<T>(a + b, a + b - modulus.p);
  }

  template <class T>
  FW_INLINE T subtract(T a, T b) const {
    return smaller<T>(a - b, a - b + modulus.p);
  }

  FW_INLINE u32 multiply(u32 a, u32 b) const { return modulus.multiply(a, b); }

  FW_INLINE Vector multiply(Vector a, Vector b) const {
    Operand operand;
    prepare(operand, b);
    return times(a, operand);
  }

  // These return a b / 2^32.
  FW_INLINE u32 montgomery(u32 a, u32 b) const { return modulus.times(modulus.from_scaled(b), a); }

  FW_INLINE Vector montgomery(Vector a, Vector b) const {
    return subtract(Isa::multiply_high(a, b),
                    Isa::multiply_high(a * (b * modulus.inverse), factor(modulus.p)));
  }

  FW_INLINE void invert(void* out, const void* in, int count) const {
    invert_few(*this, out, in, count);
  }

  // The division of b 2^32 by p is exact once the remainder is taken away.
  FW_INLINE void prepare(Operand& operand, Vector vector) const {
    operand = {vector, times(vector, radix) * -modulus.inverse};
  }

  static FW_INLINE Vector factor(u32 element) { return Vector{} + element; }

  FW_INLINE Vector times(Vector a, const Operand& b) const {
    return add(a * b.value, Isa::multiply_high(a, b.quotient) * -modulus.p);
  }

  FW_INLINE Vector add_product(Vector sum, Vector factor, const Operand& operand) const {
    return add(sum, times(factor, operand));
  }

  const gfp::Modulus modulus;
  const Operand radix;  // This is 2^32 modulo p.
};

}  // namespace
}  // namespace field
