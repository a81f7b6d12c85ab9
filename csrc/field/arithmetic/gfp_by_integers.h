// Four ways to sum many products modulo a prime below 2^31 as plain integers, for
// product_by_integers.h. The smaller the prime, the more elements share a lane. Each way supplies
//
//   GROUP, PARTS                 a 32-bit lane holds GROUP elements, whose products go into one
//   sum;
//                                a vector of columns has PARTS vectors of operands, and of sums
//   Sum                          the lanes in which sums are added
//   left(vectors)                GROUP vectors of the left factor as one
//   right(parts, vectors)        and of the right factor as its operands
//   add_product(sum, a, b)       the instruction that bounds the speed
//   run, fold(sum)               after so many of those, a sum must give way to a smaller one in
//                                its class
//   finish(sums)                 the elements that PARTS sums stand for
#pragma once
#include "field/arithmetic/gfp.h"

namespace field {
namespace {

// A fold costs about as much as two products, so a way with a shorter run loses to the next.
constexpr int LEAST_RUN = 4;

// The ways have this in common.
template <class Isa>
struct GfpByIntegers : Gfp<Isa> {
  using Vector = typename Isa::Vector;
  using Gfp<Isa>::modulus;
  static constexpr int PARTS = 1;

  explicit GfpByIntegers(const Field& field) : Gfp<Isa>(field) {}

  // Returns any unsigned lanes modulo p.
  FW_INLINE Vector remainder(Vector lanes) const {
    return this->add(lanes, Isa::multiply_high(lanes, quotient) * -modulus.p);
  }

  // This takes signed lanes that are at most 2^31 - p in size.
  FW_INLINE Vector reduce(Vector lanes) const { return remainder(lanes + offset); }

  static FW_INLINE Vector pair(Vector low, Vector high) { return (low & 0xFFFF) | high << 16; }

  const Vector quotient = this->factor(~0u / modulus.p);
  const u32 offset = quotient[0] / 2 * modulus.p;
};

// A lane holds four bytes.
template <class Isa>
struct GfpByQuads : GfpByIntegers<Isa> {
  using Vector = typename Isa::Vector;
  using Shorts = typename Isa::Shorts;
  using GfpByIntegers<Isa>::GfpByIntegers;
  using Gfp<Isa>::modulus;
  using Sum = std::conditional_t<Isa::SUMS_WHOLE_QUADS, Vector, Shorts>;
  static constexpr int GROUP = 4, MACS_PER_BOUND = GROUP * Isa::LANES;

  // Without whole sums, each half of a lane gets two of the products, and a fold leaves it below 2
  // p.
  static FW_INLINE u32 run_of(u32 p) {
    if (p > 0xFF) return 0;
    return Isa::SUMS_WHOLE_QUADS ? ~0u : (0xFFFF - 2 * p) / (2 * (p - 1) * (p - 1));
  }

  static FW_INLINE Vector left(const Vector* x) {
    return x[0] | x[1] << 8 | x[2] << 16 | x[3] << 24;
  }

  FW_INLINE void right(Vector* parts, const Vector* x) const {
    using Bytes = VectorOf<u8, Isa::BYTES>;
    const Bytes bytes = Bytes(left(x));
    *parts = Vector(Isa::SUMS_WHOLE_QUADS ? (bytes > 127 ? bytes - u8(modulus.p) : bytes) : bytes);
  }

  static FW_INLINE Vector add_product(Vector sum, Vector a, Vector b) {
    return Isa::add_quad_products(sum, a, b);
  }

  FW_INLINE Vector fold(Vector sum) const {
    return Vector(Shorts(sum) - Isa::multiply_high(Shorts(sum), reciprocal) * p);
  }

  FW_INLINE Vector finish(const Vector* sums) const { return this->reduce(Isa::total(*sums)); }

  const u32 run = run_of(modulus.p);
  const Shorts p = Shorts{} + u16(modulus.p), reciprocal = Shorts{} + u16(0x10000 / modulus.p);
};

// A lane holds two 16-bit integers, each the nearest to zero in its class.
template <class Isa>
struct GfpByPairs : GfpByIntegers<Isa> {
  using Vector = typename Isa::Vector;
  using GfpByIntegers<Isa>::GfpByIntegers;
  using Gfp<Isa>::modulus;
  static constexpr int GROUP = 2, MACS_PER_BOUND = GROUP * Isa::LANES;

  // A fold leaves at most 2^15 (p / 2 + 1), and it and `reduce` need less than 2^16 to spare.
  static FW_INLINE u32 run_of(u32 p) {
    return ((1u << 31) - ((p / 2 + 3) << 15)) / (p / 2 * (p - 1));
  }

  FW_INLINE Vector left(const Vector* x) const {
    return this->pair(centred(modulus, x[0]), centred(modulus, x[1]));
  }

  FW_INLINE void right(Vector* parts, const Vector* x) const { *parts = left(x); }

  static FW_INLINE Vector add_product(Vector sum, Vector a, Vector b) {
    return Isa::add_pair_products(sum, a, b);
  }

  // The lower half counts as signed, so the upper one is rounded.
  FW_INLINE Vector fold(Vector sum) const {
    return Isa::add_pair_products(Vector{}, (sum + 0x8000) ^ 0x8000, places);
  }

  FW_INLINE Vector finish(const Vector* sums) const { return this->reduce(*sums); }

  const u32 run = run_of(modulus.p);
  const Vector places = this->factor(1 | centred(modulus, 0x10000 % modulus.p) << 16);
};

// A lane holds one element below 2^16 as a pair: with a = low + 256 high, a b = low b + high (256 b
// modulo p). All four are taken nearest to zero, so that 256 of these products fit a sum.
template <class Isa>
struct GfpByLimbs : GfpByIntegers<Isa> {
  using Vector = typename Isa::Vector;
  using GfpByIntegers<Isa>::GfpByIntegers;
  using Gfp<Isa>::modulus;
  static constexpr int GROUP = 1, MACS_PER_BOUND = Isa::LANES;
  static constexpr u32 run = 256;

  FW_INLINE Vector left(const Vector* x) const {
    const Vector raised = centred(modulus, *x) + 128;
    return this->pair((raised & 0xFF) - 128, raised >> 8);
  }

  FW_INLINE void right(Vector* parts, const Vector* x) const {
    *parts = this->pair(centred(modulus, *x), centred(modulus, this->times(*x, shift)));
  }

  static FW_INLINE Vector add_product(Vector sum, Vector a, Vector b) {
    return Isa::add_pair_products(sum, a, b);
  }

  FW_INLINE Vector fold(Vector sum) const { return this->reduce(sum); }
  FW_INLINE Vector finish(const Vector* sums) const { return this->reduce(*sums); }

  const typename Gfp<Isa>::Operand shift = {this->factor(256),
                                            this->factor(-modulus.factor(256).quotient)};
};

// A lane holds one integer nearest to zero. The even and the odd columns each have sums of 64 bits.
template <class Isa>
struct GfpByLongs : GfpByIntegers<Isa> {
  using Vector = typename Isa::Vector;
  using Longs = typename Isa::Longs;
  using GfpByIntegers<Isa>::GfpByIntegers;
  using Gfp<Isa>::modulus;
  using Sum = Longs;
  static constexpr int GROUP = 1, PARTS = 2, MACS_PER_BOUND = Isa::LANES / PARTS;

  FW_INLINE Vector left(const Vector* x) const { return centred(modulus, *x); }

  FW_INLINE void right(Vector* parts, const Vector* x) const {
    parts[0] = left(x), parts[1] = Vector(Longs(left(x)) >> 32);
  }

  static FW_INLINE Vector add_product(Vector sum, Vector a, Vector b) {
    return Vector(Longs(sum) + Isa::multiply_signed_halves(Longs(a), Longs(b)));
  }

  FW_INLINE Vector fold(Vector sum) const {
    return add_product(Vector(Longs(sum) & 0xFFFFFFFF), Vector(Longs(sum) >> 32), wrap);
  }

  // After a fold, an upper half is smaller than p.
  FW_INLINE Vector finish(const Vector* sums) const {
    const Longs even = Longs(fold(sums[0])), odd = Longs(fold(sums[1]));
    const Vector low = Vector((even & 0xFFFFFFFF) | odd << 32);
    const Vector high = Vector(even >> 32 | (odd & ~0xFFFFFFFFull));
    return this->add(this->remainder(low), this->times(high + modulus.p, this->radix));
  }

  const Vector wrap = centred(modulus, this->radix.value);
  const u64 run = ((1ull << 63) - (u64(__builtin_abs(int(wrap[0])) + 2) << 31)) /
                  (u64(modulus.p / 2) * (modulus.p / 2));
};

}  // namespace
}  // namespace field
