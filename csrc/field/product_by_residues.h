// The product in GF(p^m) or modulo a wide prime, as several products of small integers.
//
// For each term of the field's plan, an element gives a residue: a sum of multiples of its digits,
// modulo the term's modulus. The residues are multiplied as matrices, and the results are weighted
// and summed. A 32-bit lane holds two or four residues that are adjacent in the inner dimension,
// and the instruction that sums their products bounds the speed.
#pragma once
#include "field/arithmetic/gfp64.h"
#include "field/arithmetic/gfpm.h"
#include "field/product.h"

namespace field {
namespace {

// Returns a vector with a plan's constant in each 16-bit lane.
template <class Isa>
FW_INLINE typename Isa::Shorts repeated(u32 twice) {
  return typename Isa::Shorts(typename Isa::Vector{} + twice);
}

// Each of the next two types converts between a field's elements, as many as there are 16-bit
// lanes, and their residues. `source` says which element a lane stands for, and takes each run of
// RUN lanes to itself.

// In GF(p^m) every modulus is p, and a weight is an element.
template <class Isa>
struct ResiduesOfPolynomials : Gfpm<Isa> {
  using Vector = typename Isa::Vector;
  using Shorts = typename Isa::Shorts;
  using Gfpm<Isa>::Gfpm;
  static constexpr int RUN = 4;

  static FW_INLINE int source(int lane) { return lane; }

  FW_INLINE void spread(Shorts* residues, const u8* words, i64 bytes, ResiduePlan::Side) const {
    const ResiduePlan& plan = this->field.residue_plan;
    Shorts digits[gfpm::MOST_DIGITS];
    this->each_digit(
        {Isa::load(words, bytes)}, [](auto* x) { return Shorts(*x); },
        [&](Shorts digit, int i) { digits[i] = digit; });
    for (int t = 0; t < plan.count; t++) {
      Shorts sum = {};
      for (int i = 0; i < this->degree; i++)
        sum += digits[i] * repeated<Isa>(plan.terms[t].form[i]);
      residues[t] = this->remainder(sum);
    }
  }

  FW_INLINE void gather(u8* words, i64 bytes, const Shorts* sums, Update update) const {
    const ResiduePlan& plan = this->field.residue_plan;
    Shorts element = {};
    for (int i = this->degree; i--;) {
      Shorts digit = {};
      for (int t = 0; t < plan.count; t++) {
        digit += sums[t] * repeated<Isa>(plan.terms[t].weight[i]);
        if (plan.reduces_each_term) digit = this->remainder(digit);
      }
      element = element * this->p + this->remainder(digit);
    }
    update_vector(*this, words, bytes, Vector(element), update);
  }
};

// Modulo a wide prime the digits have 16 bits, and the moduli are coprime. By the Chinese remainder
// theorem, a sum of products is the sum of y M / m over each term's result y and modulus m, less a
// multiple of the product M of the moduli. The sum of y / m says which multiple.
template <class Isa>
struct ResiduesOfIntegers : Gfp64<Isa> {
  using Vector = typename Isa::Vector;
  using Shorts = typename Isa::Shorts;
  using Longs = typename Isa::Longs;
  static constexpr int BYTES = Isa::BYTES, RUN = Isa::SHORTS;

  explicit ResiduesOfIntegers(const Field& field) : Gfp64<Isa>(field), plan(field.residue_plan) {}

  static FW_INLINE int source(int lane) {
    return lane / RUN * RUN + lane % 4 * (RUN / 4) + lane % RUN / 4;
  }

  FW_INLINE void spread(Shorts* residues, const u8* words, i64 bytes,
                        ResiduePlan::Side side) const {
    Longs digits[4];
    FW_UNROLL
    for (int i = 0; i < 4; i++)
      digits[i] = i * BYTES < bytes
                      ? Longs(Isa::load(words + i * BYTES, smaller<i64>(BYTES, bytes - i * BYTES)))
                      : Longs{};
    // This transposes the four digits of a lane in the four vectors.
    for (int i = 0; i < 4; i += 2) exchange(digits[i], digits[i + 1], 16, 0x0000FFFF0000FFFF);
    for (int i = 0; i < 2; i++) exchange(digits[i], digits[i + 2], 32, 0x00000000FFFFFFFF);

    for (int t = 0; t < plan.count; t++) {
      const ResiduePlan::Term& term = plan.terms[t];
      // By Shoup's method, each product is below twice the modulus.
      const Shorts modulus = repeated<Isa>(term.modulus), half = modulus >> 1;
      Shorts sum = half, quotient = {};
      FW_UNROLL
      for (int i = 0; i < 4; i++) {
        sum += Shorts(digits[i]) * repeated<Isa>(term.places[side][i].value);
        quotient +=
            Isa::multiply_high(Shorts(digits[i]), repeated<Isa>(term.places[side][i].quotient));
      }
      sum -= quotient * modulus;
      sum -= Isa::multiply_high(sum, repeated<Isa>(term.reciprocal)) * modulus;
      residues[t] = smaller(sum, sum - modulus) - half;
    }
  }

  FW_INLINE void gather(u8* words, i64 bytes, const Shorts* sums, Update update) const {
    Longs low[4] = {}, high[4] = {};
    const auto add = [&](Shorts multiples, u64 weight) FW_INLINED {
      FW_UNROLL
      for (int i = 0; i < 4; i++) {
        const Longs each = Longs(multiples) >> 16 * i & 0xFFFF;
        low[i] += Isa::multiply_halves(each, Longs{} + weight);
        high[i] += Isa::multiply_halves(each, Longs{} + (weight >> 32));
      }
    };
    // The sum of y / m exceeds a whole number by less than a half, and this rounds it down.
    Shorts fractions = Shorts{} + (1 << ResiduePlan::FRACTION_BITS) / 4;
    for (int t = 0; t < plan.count; t++) {
      const Shorts positive = sums[t] + 2 * repeated<Isa>(plan.terms[t].modulus);
      add(positive, plan.terms[t].wide_weight);
      fractions += Isa::multiply_high(positive, repeated<Isa>(plan.terms[t].fraction));
    }
    add(fractions >> ResiduePlan::FRACTION_BITS, plan.wrap_weight);
    for (int i = 0; i < 4 && i * BYTES < bytes; i++)
      update_vector(*this, words + i * BYTES, smaller<i64>(BYTES, bytes - i * BYTES),
                    this->reduce_halves(low[i], high[i]), update);
  }

  static FW_INLINE void exchange(Longs& first, Longs& second, int bits, u64 mask) {
    const Longs difference = (first >> bits ^ second) & mask;
    first ^= difference << bits, second ^= difference;
  }

  const ResiduePlan& plan;
};

// This multiplies residues, of which a lane holds GROUP. A pair of vectors holds the even and the
// odd ones of as many columns as there are 16-bit lanes.
template <class Isa, int GROUP>
struct Residues : Isa {
  using Vector = typename Isa::Vector;
  using Shorts = typename Isa::Shorts;
  using Packed = u32;
  using Operand = Vector;
  static constexpr int TILE_ROWS = Isa::REGISTERS / 8 + 4, MACS_PER_BOUND = Isa::LANES * GROUP;

  // The residues of each row are `step` vectors apart.
  static FW_INLINE void prepare(Vector (&pair)[2], const Shorts* rows, int step) {
    const auto half = [&](int i) {
      return Vector(GROUP == 2 ? rows[i * step]
                               : rows[2 * i * step] | rows[(2 * i + 1) * step] << 8);
    };
    pair[0] = join(half(0), half(1)), pair[1] = half(0) >> 16 | (half(1) & 0xFFFF0000);
  }

  static FW_INLINE Vector factor(u32 residues) { return Isa::held(Vector{} + residues); }

  static FW_INLINE Vector add_product(Vector sum, Vector a, Vector b) {
    return GROUP == 2 ? Isa::add_pair_products(sum, a, b) : Isa::add_quad_products(sum, a, b);
  }

  // Each result has the sign of its sum s, and is smaller than the modulus plus 2^-20 |s|.
  static FW_INLINE Shorts finish(Vector even, Vector odd, const ResiduePlan::Term& term) {
    using Signed = VectorOf<int, Isa::BYTES>;
    using Floats = VectorOf<float, Isa::BYTES>;
    if constexpr (GROUP == 4) even = Isa::total(even), odd = Isa::total(odd);
    const auto quotient = [&](Vector lanes) {
      const Floats real = __builtin_convertvector(Signed(lanes), Floats);
      return Vector(__builtin_convertvector(real * term.low_reciprocal, Signed));
    };
    return Shorts(join(even, odd)) -
           Shorts(join(quotient(even), quotient(odd))) * repeated<Isa>(term.modulus);
  }

  static FW_INLINE Vector join(Vector even, Vector odd) { return (even & 0xFFFF) | odd << 16; }
  static FW_INLINE Vector bound(Vector a, const Vector& b) { return add_product(a, a, b); }
};

// The residues of a band of A stay in the last cache. Those of a strip of B stay in the second, and
// pass through the first term by term.
template <class Conversions, class Arithmetic>
class BandOfResidues {
 public:
  using Word = typename Conversions::Word;
  static constexpr int WORDS = ResiduePlan::DEPTH;

  BandOfResidues(const Field& field, Window c) : conversions_(field), plan_(field.residue_plan) {
    // The bands are about equal, since each converts all of B.
    const i64 most = smaller<i64>(MOST_ROWS, LEFT_BYTES / (plan_.count * WORDS * RESIDUE_BYTES));
    rows =
        divide_up(divide_up(c.rows, divide_up(c.rows, most / TILE_ROWS * TILE_ROWS)), TILE_ROWS) *
        TILE_ROWS;
    strip_ = static_cast<Operands*>(large_workspace());
    sums_ = reinterpret_cast<Shorts*>(strip_ + plan_.count * STRIDE);
    left_ = reinterpret_cast<u32*>(sums_ + plan_.count * rows);
  }

  void pack(const Field&, Window a) {
    for (i64 row = 0; row < a.rows; row++) {
      prefetch(part(a, row + 2, 0, 1, a.columns));
      for (i64 at = 0; at < a.columns; at += WIDTH) {
        Shorts residues[ResiduePlan::MOST_TERMS];
        spread(residues, a.row(row) + at, smaller<i64>(WIDTH, a.columns - at), ResiduePlan::LEFT);
        for (int t = 0; t < plan_.count; t++) {
          u8* const to = reinterpret_cast<u8*>(left(t, row) + at / sizeof(Word) / GROUP);
          if constexpr (GROUP == 4)
            Arithmetic::narrow(to, residues[t]);
          else
            std::memcpy(to, residues + t, sizeof(Shorts));
        }
      }
    }
  }

  void multiply(const Field&, Window c, Window b, Update update) {
    const i64 depth = divide_up(b.rows, Conversions::RUN) * Conversions::RUN / GROUP;
    for (i64 at = 0; at < c.columns; at += WIDTH) {
      const Window out = part(c, 0, at, c.rows, WIDTH);
      prepare_strip(part(b, 0, at, b.rows, WIDTH), depth);
      for (int t = 0; t < plan_.count; t++) multiply_term(t, c.rows, depth);
      for (i64 row = 0; row < out.rows; row++) {
        prefetch(part(out, row + ROWS_AHEAD, 0, 1, WIDTH));
        conversions_.gather(out.row(row), out.columns, sums_ + row * plan_.count, update);
      }
    }
  }

  i64 rows;

 private:
  using Shorts = typename Arithmetic::Shorts;
  using Operands = typename Arithmetic::Vector[2];
  static constexpr int SHORTS = Arithmetic::SHORTS, WIDTH = SHORTS * sizeof(Word);
  static constexpr int TILE_ROWS = Arithmetic::TILE_ROWS,
                       GROUP = Arithmetic::MACS_PER_BOUND / Arithmetic::LANES;
  static constexpr int STRIDE = WORDS / GROUP;  // A row of A takes so many lanes for each term.
  static constexpr int RESIDUE_BYTES = sizeof(u32) / GROUP, MOST_ROWS = 512, LEFT_BYTES = 2 << 20;
  static_assert(LEFT_BYTES + ResiduePlan::MOST_TERMS * (WORDS + MOST_ROWS) * sizeof(Shorts) <=
                LARGE_BYTES);

  FW_INLINE u32* left(int term, i64 row) const { return left_ + (term * rows + row) * STRIDE; }

  __attribute__((noinline)) void spread(Shorts* __restrict residues, const u8* words, i64 bytes,
                                        ResiduePlan::Side side) const {
    conversions_.spread(residues, words, bytes, side);
  }

  // Rows past the last count as zero.
  void prepare_strip(Window b, i64 depth) {
    const int terms = plan_.count;
    for (i64 k = 0; k < depth; k++) {
      Shorts residues[GROUP * ResiduePlan::MOST_TERMS];
      for (int i = 0; i < GROUP; i++) {
        const i64 row = Conversions::source(k * GROUP + i);
        prefetch(part(b, k * GROUP + i + SHORTS, 0, 1, WIDTH));
        if (row < b.rows)
          spread(residues + i * terms, b.row(row), b.columns, ResiduePlan::RIGHT);
        else
          std::memset(residues + i * terms, 0, terms * sizeof(Shorts));
      }
      for (int t = 0; t < terms; t++)
        Arithmetic::prepare(strip_[t * STRIDE + k], residues + t, terms);
    }
  }

  // The last tile also multiplies whatever lies below the band.
  __attribute__((noinline)) void multiply_term(int term, i64 height, i64 depth) {
    const Operands* const strip = strip_ + term * STRIDE;
    const i64 terms = plan_.count;
    for (i64 top = 0; top < height; top += TILE_ROWS) {
      const u32* const words = left(term, top);
      typename Arithmetic::Vector sums[TILE_ROWS][2] = {};
      for (i64 k = 0; k < depth; k++) {
        __builtin_prefetch(words + TILE_ROWS * (STRIDE + k));
        add_terms<1>(Arithmetic(), sums, words + k, STRIDE, strip + k);
      }
      hold<Arithmetic>(sums);
      FW_UNROLL
      for (int i = 0; i < TILE_ROWS; i++)
        sums_[(top + i) * terms + term] =
            Arithmetic::finish(sums[i][0], sums[i][1], plan_.terms[term]);
    }
  }

  const Conversions conversions_;
  const ResiduePlan& plan_;
  Operands* strip_;
  Shorts* sums_;
  u32* left_;
};

template <class Conversions, class Arithmetic>
__attribute__((noinline)) void product_by_residues(const Field& field, Window c, Window a, Window b,
                                                   Update update) {
  if (!c.rows) return;
  BandOfResidues<Conversions, Arithmetic> band(field, c);
  in_bands(band, band.rows, field, c, a, b, update);
}

}  // namespace
}  // namespace field
