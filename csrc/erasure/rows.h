// The inner loops of the additive FFT, on rows that are whole pairs of aligned vectors.
//
// In GF(2^16), the first half of a row holds the low bytes of its elements, and the second half the
// high bytes. Only a factor from 256 on joins the two.
#pragma once
#include "erasure/erasure.h"

namespace erasure {
namespace {

template <class Isa>
class Rows {
  using Vector = typename Isa::Vector;

 public:
  explicit Rows(i64 bytes) : bytes_(bytes) {}

  // Sets `to` to a multiple of `from`, or with ADDS adds that. They may be the same row.
  template <bool ADDS>
  void scale(u8* to, const u8* from, u32 factor) const {
    if (factor == 1) return scale_by<ADDS>(to, from, One());
    if (factor < 256) return scale_by<ADDS>(to, from, Byte(factor));
    scale_by<ADDS>(to, from, Wide(factor));
  }

  FW_INLINE void convert(u8* row, const WideMap& map) const {
    scale_by<false>(row, row, Wide(map));
  }

  // Takes two rows through a level of the transform.
  template <bool INVERSE>
  FW_INLINE void one_level(u8* first, i64 apart, u32 twiddle) const {
    if (twiddle < 256) return pairs<INVERSE>(first, apart, Byte(twiddle));
    pairs<INVERSE>(first, apart, Wide(twiddle));
  }

  // Takes four rows through two levels. The upper one has one twiddle, and the lower one two.
  template <bool INVERSE>
  FW_INLINE void two_levels(u8* first, i64 apart, u32 upper, u32 left, u32 right) const {
    if ((upper | left | right) >= 256)
      return fours<INVERSE>(first, apart, Wide(upper), Wide(left), Wide(right));
    if (!upper && !left) return fours<INVERSE>(first, apart, Zero(), Zero(), Byte(right));
    fours<INVERSE>(first, apart, Byte(upper), Byte(left), Byte(right));
  }

 private:
  // Some elements of a row, in a vector from each of its PARTS.
  template <int PARTS>
  struct Elements {
    Vector part[PARTS];

    FW_INLINE Elements operator^(Elements other) const {
      for (int i = 0; i < PARTS; i++) other.part[i] ^= part[i];
      return other;
    }
  };

  // Each kind of factor adds its product with `x` to `sum`.
  struct Zero {
    FW_INLINE Elements<1> operator()(Elements<1> sum, Elements<1>) const { return sum; }
  };

  struct One {
    static constexpr int PARTS = 1;
    FW_INLINE Elements<1> operator()(Elements<1> sum, Elements<1> x) const { return sum ^ x; }
  };

  struct Byte {
    static constexpr int PARTS = 1;
    FW_INLINE explicit Byte(u32 factor) : map(Isa::map(PRODUCTS[factor])) {}

    FW_INLINE Elements<1> operator()(Elements<1> sum, Elements<1> x) const {
      return {{Isa::add_image(sum.part[0], map, Isa::operand(x.part[0]))}};
    }

    typename Isa::Map map;
  };

  struct Wide {
    static constexpr int PARTS = 2;
    FW_INLINE explicit Wide(u32 factor) : Wide(WideMap::times(factor)) {}

    FW_INLINE explicit Wide(const WideMap& map) {
      for (int i = 0; i < 4; i++) maps[i / 2][i % 2] = Isa::map(*map.parts[i / 2][i % 2]);
    }

    FW_INLINE Elements<2> operator()(Elements<2> sum, Elements<2> x) const {
      FW_UNROLL
      for (int from = 0; from < 2; from++) {
        const auto operand = Isa::operand(x.part[from]);
        FW_UNROLL
        for (int to = 0; to < 2; to++)
          sum.part[to] = Isa::add_image(sum.part[to], maps[to][from], operand);
      }
      return sum;
    }

    typename Isa::Map maps[2][2];
  };

  template <int PARTS>
  static FW_INLINE Elements<PARTS> load(const u8* from, i64 part_bytes) {
    Elements<PARTS> x;
    for (int i = 0; i < PARTS; i++) x.part[i] = Isa::load(from + i * part_bytes, Isa::BYTES);
    return x;
  }

  template <int PARTS>
  static FW_INLINE void store(u8* to, i64 part_bytes, Elements<PARTS> x) {
    for (int i = 0; i < PARTS; i++) Isa::store(to + i * part_bytes, x.part[i], Isa::BYTES);
  }

  template <bool INVERSE, int PARTS, class Factor>
  static FW_INLINE void butterfly(Elements<PARTS>& a, Elements<PARTS>& b, const Factor& twiddle) {
    if (INVERSE) b = b ^ a;
    a = twiddle(a, b);
    if (!INVERSE) b = b ^ a;
  }

  template <bool ADDS, class Factor, int PARTS = Factor::PARTS>
  FW_INLINE void scale_by(u8* to, const u8* from, Factor factor) const {
    const i64 part = bytes_ / PARTS;
    for (i64 at = 0; at < part; at += Isa::BYTES) {
      const Elements<PARTS> sum = ADDS ? load<PARTS>(to + at, part) : Elements<PARTS>{};
      store(to + at, part, factor(sum, load<PARTS>(from + at, part)));
    }
  }

  template <bool INVERSE, class Factor, int PARTS = Factor::PARTS>
  FW_INLINE void pairs(u8* first, i64 apart, Factor twiddle) const {
    const i64 part = bytes_ / PARTS;
    for (u8* at = first; at < first + part; at += Isa::BYTES) {
      Elements<PARTS> a = load<PARTS>(at, part), b = load<PARTS>(at + apart, part);
      butterfly<INVERSE>(a, b, twiddle);
      store(at, part, a), store(at + apart, part, b);
    }
  }

  template <bool INVERSE, class Upper, class Right, int PARTS = Right::PARTS>
  FW_INLINE void fours(u8* first, i64 apart, Upper upper, Upper left, Right right) const {
    const i64 part = bytes_ / PARTS;
    for (u8* at = first; at < first + part; at += Isa::BYTES) {
      Elements<PARTS> x[4];
      FW_UNROLL
      for (int i = 0; i < 4; i++) x[i] = load<PARTS>(at + i * apart, part);
      if (INVERSE) butterfly<true>(x[0], x[1], left), butterfly<true>(x[2], x[3], right);
      butterfly<INVERSE>(x[0], x[2], upper), butterfly<INVERSE>(x[1], x[3], upper);
      if (!INVERSE) butterfly<false>(x[0], x[1], left), butterfly<false>(x[2], x[3], right);
      FW_UNROLL
      for (int i = 0; i < 4; i++) store(at + i * apart, part, x[i]);
    }
  }

  i64 bytes_;
};

}  // namespace
}  // namespace erasure
