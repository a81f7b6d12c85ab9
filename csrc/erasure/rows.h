// The inner loops of the additive FFT, on rows that are whole pairs of aligned vectors.
#pragma once
#include "erasure/erasure.h"

namespace erasure {
namespace {

template <class Isa>
class Rows {
  using Vector = typename Isa::Vector;

 public:
  explicit Rows(i64 bytes) : vectors_(bytes / Isa::BYTES) {}

  // Sets `to` to a multiple of `from`, or with ADDS adds that. They may be the same row.
  template <bool ADDS>
  FW_INLINE void scale(u8* to, const u8* from, u32 factor) const {
    if (factor == 1) return scale_by<ADDS>(to, from, One());
    scale_by<ADDS>(to, from, Byte(factor));
  }

  // Takes two rows through a level of the transform.
  template <bool INVERSE>
  FW_INLINE void one_level(u8* first, i64 apart, u32 twiddle) const {
    pairs<INVERSE>(first, apart, Byte(twiddle));
  }

  // Takes four rows through two levels. The upper one has one twiddle, and the lower one two.
  template <bool INVERSE>
  FW_INLINE void two_levels(u8* first, i64 apart, u32 upper, u32 left, u32 right) const {
    if (!upper && !left) return fours<INVERSE>(first, apart, Zero(), Zero(), Byte(right));
    fours<INVERSE>(first, apart, Byte(upper), Byte(left), Byte(right));
  }

 private:
  // Each kind of factor adds its product with `x` to `sum`.
  struct Zero {
    FW_INLINE Vector operator()(Vector sum, Vector) const { return sum; }
  };

  struct One {
    FW_INLINE Vector operator()(Vector sum, Vector x) const { return sum ^ x; }
  };

  struct Byte {
    FW_INLINE explicit Byte(u32 factor) : map(Isa::map(PRODUCTS[factor])) {}
    FW_INLINE Vector operator()(Vector sum, Vector x) const {
      return Isa::add_image(sum, map, Isa::operand(x));
    }

    typename Isa::Map map;
  };

  static FW_INLINE Vector load(const u8* row, i64 v) {
    return Isa::load(row + v * Isa::BYTES, Isa::BYTES);
  }

  static FW_INLINE void store(u8* row, i64 v, Vector x) {
    Isa::store(row + v * Isa::BYTES, x, Isa::BYTES);
  }

  template <bool INVERSE, class Factor>
  static FW_INLINE void butterfly(Vector& a, Vector& b, const Factor& twiddle) {
    if (INVERSE) b = b ^ a;
    a = twiddle(a, b);
    if (!INVERSE) b = b ^ a;
  }

  template <bool ADDS, class Factor>
  FW_INLINE void scale_by(u8* to, const u8* from, Factor factor) const {
    const i64 count = vectors_;
    for (i64 v = 0; v < count; v++)
      store(to, v, factor(ADDS ? load(to, v) : Vector{}, load(from, v)));
  }

  template <bool INVERSE, class Factor>
  FW_INLINE void pairs(u8* first, i64 apart, Factor twiddle) const {
    const i64 count = vectors_;
    for (i64 v = 0; v < count; v++) {
      Vector a = load(first, v), b = load(first + apart, v);
      butterfly<INVERSE>(a, b, twiddle);
      store(first, v, a), store(first + apart, v, b);
    }
  }

  template <bool INVERSE, class Upper, class Right>
  FW_INLINE void fours(u8* first, i64 apart, Upper upper, Upper left, Right right) const {
    const i64 count = vectors_;
    for (i64 v = 0; v < count; v++) {
      Vector x[4];
      FW_UNROLL
      for (int i = 0; i < 4; i++) x[i] = load(first + i * apart, v);
      if (INVERSE) butterfly<true>(x[0], x[1], left), butterfly<true>(x[2], x[3], right);
      butterfly<INVERSE>(x[0], x[2], upper), butterfly<INVERSE>(x[1], x[3], upper);
      if (!INVERSE) butterfly<false>(x[0], x[1], left), butterfly<false>(x[2], x[3], right);
      FW_UNROLL
      for (int i = 0; i < 4; i++) store(first + i * apart, v, x[i]);
    }
  }

  i64 vectors_;
};

}  // namespace
}  // namespace erasure
