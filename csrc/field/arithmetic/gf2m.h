// The arithmetic of GF(4) to GF(256), with an element in each byte.
#pragma once
#include "field/arithmetic/gf2.h"

namespace field {
namespace {

// The ways to multiply in GF(2^m) have this in common.
template <class Isa>
struct Gf2m : Characteristic2<Isa> {
  using Vector = typename Isa::Vector;
  using Bytes = VectorOf<u8, Isa::BYTES>;
  static constexpr int PER_WORD = 1, FEW_BYTES = Isa::BYTES / 2;

  explicit Gf2m(const Field& field)
      : field(field), spare(8 - field.degree), tail(field.polynomial << spare) {}

  FW_INLINE u32 multiply(u32 a, u32 b) const {
    return field.nibble_products[a].low[b % 16] ^ field.nibble_products[a].high[b / 16];
  }

  FW_INLINE Vector times_x(Vector a) const {
    return Vector(raised_times_x(Bytes(a << spare))) >> spare;
  }

  FW_INLINE Vector multiply(Vector a, Vector b) const {
    const Bytes term = Bytes(a << spare);
    Bytes product = {}, bits = Bytes(b << spare);
    for (int bit = spare; bit < 8; bit++, bits += bits)
      product = raised_times_x(product) ^ (term & fill_with_top(bits));
    return Vector(product) >> spare;
  }

  FW_INLINE void invert(void* out, const void* in, int count) const {
    look_up_words<u8>(out, field.inverses, in, count);
  }

  static FW_INLINE Bytes fill_with_top(Bytes lanes) {
    return Bytes(VectorOf<signed char, Isa::BYTES>(lanes) < 0);
  }

  // This takes and returns elements that are raised to the top of their bytes.
  FW_INLINE Bytes raised_times_x(Bytes a) const { return (a + a) ^ (fill_with_top(a) & tail); }

  const Field& field;
  const int spare;  // An element leaves so many bits of its byte unused.
  const u8 tail;
};

// Multiplying by a constant is linear, so a byte shuffle can look up the products of the low
// halves of a vector's bytes, and another those of the high halves. The shuffles bound its speed.
template <class Isa, int ROWS, int VECTORS>
struct Gf2mByShuffles : Gf2m<Isa> {
  using Vector = typename Isa::Vector;
  using Gf2m<Isa>::Gf2m;
  static constexpr int TILE_ROWS = ROWS, TILE_VECTORS = VECTORS, QUARTER_CYCLES = 5;
  // A strip of one vector loads as many tables as it uses, which costs more than transposing.
  static constexpr int FEW_BYTES = Isa::BYTES;

  struct Operand {
    Vector low, high;
  };

  static FW_INLINE void prepare(Operand& operand, Vector vector) {
    constexpr u32 NIBBLES = 0x0F0F0F0F;
    operand = {vector & NIBBLES, vector >> 4 & NIBBLES};
  }

  FW_INLINE Operand factor(u32 element) const {
    const Field::NibbleProducts& products = this->field.nibble_products[element];
    return {Isa::table(products.low), Isa::table(products.high)};
  }

  static FW_INLINE Vector add_product(Vector sum, const Operand& tables, const Operand& operand) {
    sum = Isa::held(sum ^ Isa::look_up(tables.low, operand.low));
    return Isa::held(sum ^ Isa::look_up(tables.high, operand.high));
  }

  static constexpr int MACS_PER_BOUND = Isa::BYTES / 2;
  static FW_INLINE Vector bound(Vector a, const Vector& b) { return Isa::look_up(b, a); }
};

// An element picks some of a vector's multiples by the powers of x, and each half of it finds their
// sum in a table. Loads bound its speed.
template <class Isa>
struct Gf2mBySums : Gf2m<Isa> {
  using Vector = typename Isa::Vector;
  using Gf2m<Isa>::Gf2m;
  static constexpr int TILE_ROWS = 2, TILE_VECTORS = 4, QUARTER_CYCLES = 7;

  struct Operand {
    Vector sums[2][16];
  };

  FW_INLINE void prepare(Operand& operand, Vector vector) const {
    Vector terms[8] = {vector};
    FW_UNROLL
    for (int i = 1; i < 8; i++) terms[i] = this->times_x(terms[i - 1]);
    sum_subsets(operand.sums[0], terms);
    sum_subsets(operand.sums[1], terms + 4);
  }

  static FW_INLINE u64 factor(u32 byte) { return byte; }

  static FW_INLINE Vector add_product(Vector sum, u64 byte, const Operand& operand) {
    sum = Isa::held(sum ^ operand.sums[0][byte % 16]);
    return Isa::held(sum ^ operand.sums[1][byte / 16]);
  }

  static constexpr int MACS_PER_BOUND = Isa::BYTES / 2;
  static FW_INLINE Vector bound(Vector a, const volatile Vector& b) { return a ^ b; }
};

}  // namespace
}  // namespace field
