// The arithmetic of GF(p^m) for an odd p, with an element in each 16-bit lane.
#pragma once
#include "field/vectors.h"

namespace field {
namespace {

// A sum is that of the integers, with each carry taken back. The digits come from the quotients by
// each power of p, since digit i is q_i - p q_(i + 1). Products go through logarithms, or
// else through the digits if those are few.
template <class Isa>
struct Gfpm : Isa {
  using Word = u16;
  using Element = u32;
  using Vector = typename Isa::Vector;
  using Shorts = typename Isa::Shorts;
  static constexpr int PER_WORD = 1, BYTES = Isa::BYTES, SHORTS = Isa::SHORTS, RUN_BYTES = 512;

  struct Operand {
    u16 logarithms[SHORTS];
    Vector is_nonzero;
  };

  explicit Gfpm(const Field& field)
      : field(field),
        tables(field.tables),
        degree(field.degree),
        divisor(field.divisor),
        p(Shorts{} + u16(field.digits.p)),
        reciprocal(Shorts{} + u16((field.digits.reciprocal >> 16) + 1)) {}

  FW_INLINE u32 add(u32 a, u32 b) const { return field.digits.add(a, b); }
  FW_INLINE u32 subtract(u32 a, u32 b) const { return field.digits.subtract(a, b); }
  FW_INLINE u32 multiply(u32 a, u32 b) const { return tables.multiply(a, b); }

  FW_INLINE Vector add(Vector a, Vector b) const {
    Shorts sum = Shorts(a) + Shorts(b);
    each_digit(
        {a, b}, [](auto* x) { return Shorts(x[0]) + Shorts(x[1]); },
        [&](Shorts digit, int i) { sum -= Shorts(Signed(digit) > Signed(p - 1)) & place(i + 1); });
    return Vector(sum);
  }

  FW_INLINE Vector subtract(Vector a, Vector b) const {
    Shorts difference = Shorts(a) - Shorts(b);
    each_digit(
        {a, b}, [](auto* x) { return Shorts(x[0]) - Shorts(x[1]); },
        [&](Shorts digit, int i) { difference += Shorts(Signed(digit) >> 15) & place(i + 1); });
    return Vector(difference);
  }

  // This multiplies arrays of elements, since whole products would wait for each other's steps.
  void multiply(u8* out, const u8* a, const u8* b, i64 bytes) const {
    for (i64 at = 0; at < bytes; at += RUN_BYTES) {
      const i64 run = smaller<i64>(RUN_BYTES, bytes - at);
      if (degree == 2)
        multiply_digits<2>(out + at, a + at, b + at, run);
      else if (degree == 3)
        multiply_digits<3>(out + at, a + at, b + at, run);
      else
        multiply_by_logarithms(out + at, a + at, b + at, run);
    }
  }

  FW_INLINE void invert(void* out, const void* in, int count) const {
    look_up_words<u16>(out, field.wide_inverses, in, count);
  }

  FW_INLINE void prepare(Operand& operand, Vector vector) const {
    look_up_words<u16>(operand.logarithms, tables.logarithms, &vector, SHORTS);
    operand.is_nonzero = is_nonzero(vector);
  }

  // Returns the multiples of an element by each power of the generator, or null for zero.
  FW_INLINE const u16* factor(u32 element) const {
    return element ? tables.powers + tables.logarithms[element] : nullptr;
  }

  FW_INLINE Vector add_product(Vector sum, const u16* multiples, const Operand& operand) const {
    if (!multiples) return sum;
    const auto product =
        gather(multiples, operand.logarithms, std::make_integer_sequence<int, SHORTS>());
    return add(sum, product & operand.is_nonzero);
  }

  // Returns any 16-bit numbers modulo p.
  FW_INLINE Shorts remainder(Shorts a) const {
    a -= Isa::multiply_high(a, reciprocal - 1) * p;
    return smaller(a, a - p);
  }

  // Calls `use` with a linear function of the vectors' quotients by p^i, and with i, from 1 to m
  // - 1.
  template <int COUNT, class Linear, class Use>
  FW_INLINE void each_quotient(const Vector (&vectors)[COUNT], Linear linear, Use use) const {
    Shorts quotients[COUNT];
    if (divisor.shift) {
      FW_UNROLL
      for (int j = 0; j < COUNT; j++) quotients[j] = quotient(Shorts(vectors[j]));
    } else {
      FW_UNROLL
      for (int j = 0; j < COUNT; j++) quotients[j] = small_quotient(Shorts(vectors[j]));
    }
    use(linear(quotients), 1);
#pragma GCC unroll 1
    for (int i = 2; i < degree; i++) {
      FW_UNROLL
      for (Shorts& each : quotients) each = small_quotient(each);
      use(linear(quotients), i);
    }
  }

  // This does the same with their digits, from 0 on.
  template <int COUNT, class Linear, class Use>
  FW_INLINE void each_digit(const Vector (&vectors)[COUNT], Linear linear, Use use) const {
    Shorts rest = linear(vectors);
    each_quotient(vectors, linear, [&](Shorts higher, int i) FW_INLINED {
      use(rest - higher * p, i - 1), rest = higher;
    });
    use(rest, degree - 1);
  }

  const Field& field;
  const Logarithms tables;
  const int degree;
  const Field::Divisor divisor;
  const Shorts p, reciprocal;

 private:
  using Signed = VectorOf<short, Isa::BYTES>;

  template <int... I>
  static FW_INLINE Vector gather(const u16* table, const u16* indices,
                                 std::integer_sequence<int, I...>) {
    return Vector(Shorts{table[indices[I]]...});
  }

  static FW_INLINE Vector is_nonzero(Vector a) { return Vector(Shorts(a) != 0); }

  FW_INLINE void multiply_by_logarithms(u8* out, const u8* a, const u8* b, i64 bytes) const {
    const u16 *const logarithms = tables.logarithms, *const powers = tables.powers;
    u8 products[RUN_BYTES];
    i64 i = 0;
    for (; i + 8 <= bytes / 2; i += 8) {
      const EightWords<u16> x(a + 2 * i), y(b + 2 * i);
      FW_UNROLL
      for (int j = 0; j < 8; j++)
        set_word(products + 2 * i, j, powers[u64(logarithms[x[j]]) + logarithms[y[j]]]);
    }
    for (; i < bytes / 2; i++)
      set_word(products, i,
               powers[u64(logarithms[word_at<u16>(a, i)]) + logarithms[word_at<u16>(b, i)]]);
    for (i64 at = 0; at < bytes; at += BYTES) {
      const i64 count = smaller<i64>(BYTES, bytes - at);
      const Vector kept =
          is_nonzero(Isa::load(a + at, count)) & is_nonzero(Isa::load(b + at, count));
      Isa::store(out + at, Isa::load(products + at, count) & kept, count);
    }
  }

  // With two digits, p can be so large that a lane holds only one product and one digit.
  template <int DEGREE>
  FW_INLINE void multiply_digits(u8* out, const u8* a, const u8* b, i64 bytes) const {
    const Gfpm own = *this;  // No store can change this copy.
    const auto add = [&](Shorts& sum, Shorts product) {
      sum = DEGREE == 2 ? own.remainder(sum + product) : sum + product;
    };
    const auto digit = [&](Shorts sum) { return DEGREE == 2 ? sum : own.remainder(sum); };
    Shorts products[RUN_BYTES / BYTES][2 * DEGREE - 1];
    for (i64 at = 0; at < bytes; at += BYTES) {
      const i64 count = smaller<i64>(BYTES, bytes - at);
      Shorts x[DEGREE] = {Shorts(Isa::load(a + at, count))},
             y[DEGREE] = {Shorts(Isa::load(b + at, count))};
      Shorts sums[2 * DEGREE - 1] = {};
      FW_UNROLL
      for (int i = 1; i < DEGREE; i++) {
        x[i] = i == 1 ? own.quotient(x[0]) : own.small_quotient(x[i - 1]), x[i - 1] -= x[i] * own.p;
        y[i] = i == 1 ? own.quotient(y[0]) : own.small_quotient(y[i - 1]), y[i - 1] -= y[i] * own.p;
      }
      FW_UNROLL
      for (int i = 0; i < DEGREE * DEGREE; i++)
        add(sums[i / DEGREE + i % DEGREE], x[i / DEGREE] * y[i % DEGREE]);
      FW_UNROLL
      for (int i = 0; i < 2 * DEGREE - 1; i++) products[at / BYTES][i] = sums[i];
    }
    // With a small p, the upper sums can wrap around before they are reduced.
    const u32 prime = field.digits.p;
    const bool has_room = 3 * (prime - 1) * (prime - 1) * prime < 1 << 16;
    for (i64 v = 0; v * BYTES < bytes; v++) {
      FW_UNROLL
      for (int i = 0; i < DEGREE - 1; i++) {
        const Shorts top = has_room ? products[v][DEGREE + i] : digit(products[v][DEGREE + i]);
        FW_UNROLL
        for (int j = 0; j < DEGREE; j++)
          add(products[v][j], top * Shorts(Vector{} + field.wrapped_digits[i][j]));
      }
    }
    for (i64 at = 0; at < bytes; at += BYTES) {
      Shorts element = digit(products[at / BYTES][0]);
      FW_UNROLL
      for (int i = 1; i < DEGREE; i++) element += digit(products[at / BYTES][i]) * place(i);
      Isa::store(out + at, Vector(element), smaller<i64>(BYTES, bytes - at));
    }
  }

  FW_INLINE Shorts place(int i) const { return Shorts(Vector{} + field.places[i]); }

  FW_INLINE Shorts quotient(Shorts a) const {
    return Isa::multiply_high(a + divisor.increment, Shorts{} + divisor.multiplier) >>
           divisor.shift;
  }

  // This is exact below 2^16 / p, and for all elements if the divisor needs no shift.
  FW_INLINE Shorts small_quotient(Shorts a) const { return Isa::multiply_high(a, reciprocal); }
};

}  // namespace
}  // namespace field
