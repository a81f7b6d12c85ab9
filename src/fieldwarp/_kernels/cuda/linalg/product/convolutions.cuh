// A field's products as those of polynomials, for which the large factor of thin.cu needs next to
// no preparation.
//
// An element is a polynomial in its bits, its bytes or its digits. Coefficient d of a product a x
// is the dot product of a with x reversed and shifted by d. So the tensor cores multiply words of
// the large factor, as they lie in memory, with 16 shifted copies of the words of the small one,
// and count 16 coefficients. Each count enters the result with a weight, such as x^d.
#pragma once
#include "linalg/arithmetic/fields.cuh"
#include "linalg/product/lines.cuh"
#include "linalg/product/ternary.cuh"
#include "threads.cuh"

namespace product {

// Lane 4 d + q multiplies two words of each line with these, for coefficients d and d + 8.
struct Shifted {
  u32 first, first_above, second, second_above;
};

FW_INLINE int own_coefficient() { return lane() / 4; }

// Each family of fields specializes this, with these members:
//   OF_BYTES     whether coefficients are bytes, not bits
//   OCTETS       how many times eight counts make a word of the result; two of them are a group
//   WORD_LINES   how many lines of the small factor belong to one word of the result
//   LANE_LINES   how many of those one lane needs
//   multiply     takes 16 bytes of each line and of as many of the small factor as fill a group,
//                and calls add(group, first words of the lines, second words, shifted words)
//   Sum          adds up the counts with their weights
template <class Field>
struct Convolution;

template <class Field>
struct OfBits {
  static constexpr bool OF_BYTES = false;

  struct Sum {
    u32 word;

    FW_INLINE void add(const Field&, u32 count, u32 weight) { word ^= (count & 1) * weight; }
    FW_INLINE u32 total(const Field&) const { return word; }
  };
};

// A product of bits has one coefficient, so an octet is eight columns: one byte of the result.
template <>
struct Convolution<Gf2> : OfBits<Gf2> {
  static constexpr int OCTETS = 1, WORD_LINES = 8, LANE_LINES = 1;

  template <class Add>
  static FW_INLINE void multiply(const Gf2&, const Lines& lines, const Chunk<4>* x, Add add) {
    FW_UNROLL
    for (int w = 0; w < 4; w += 2)
      add(0, lines[w], lines[w + 1],
          {x[0].word[w], x[1].word[w], x[0].word[w + 1], x[1].word[w + 1]});
  }
};

// In GF(2^m), m counts do in place of 2 m - 1. Let h_j(x) be the top bit of x t^j, where t is the
// polynomials' variable. Then h_d(a x) is the dot product of a with the bits h_d(x), h_(d + 1)(x)
// and so on, and the first m of these fix a x. gather.cu makes two lines of each of the small
// factor's, which have the lower and the upper half of each element's h.
template <class Field>
struct OfTopBits : OfBits<Field> {
  static constexpr int BITS = Field::BITS, OCTETS = BITS / 8, WORD_LINES = 2, LANE_LINES = 2;

  template <class Add>
  static FW_INLINE void multiply(const Field&, const Lines& lines, const Chunk<4>* x, Add add) {
    const auto shifted = [&](int octet, int w) {
      const Chunk<4>* halves = x + 2 * (octet / OCTETS);
      const int d = octet % OCTETS * 8 + own_coefficient();
      const u32 of_lower = (Packing<BITS>::MASK >> d) * Packing<BITS>::ONES;
      return (halves[0].word[w] >> d & of_lower) | (halves[1].word[w] << (BITS - d) & ~of_lower);
    };
    FW_UNROLL
    for (int w = 0; w < 4; w += 2)
      add(0, lines[w], lines[w + 1],
          {shifted(0, w), shifted(1, w), shifted(0, w + 1), shifted(1, w + 1)});
  }
};

template <>
struct Convolution<Gf2m> : OfTopBits<Gf2m> {};

template <>
struct Convolution<Gf2w> : OfTopBits<Gf2w> {};

template <class Field>
struct OfBytes {
  static constexpr bool OF_BYTES = true;
  static constexpr int WORD_LINES = 1, LANE_LINES = 1;

  struct Sum : ProductSum<Field> {
    FW_INLINE void add(const Field& field, u32 count, WordOf<Field> weight) {
      ProductSum<Field>::add(field, field.factor(count), this->operand(field, weight));
    }
  };
};

template <>
struct Convolution<Gfp> : OfBytes<Gfp> {
  static constexpr int OCTETS = 1;

  template <class Add>
  static FW_INLINE void multiply(const Gfp&, const Lines& lines, const Chunk<4>* x, Add add) {
    // Byte i gets byte d - i of the word, or zero if there is none.
    const u32 selectors = 0x44401234444ull >> 4 * (7 - own_coefficient());
    const auto shifted = [&](int n, int w) { return select_bytes(x[n].word[w], 0, selectors); };
    FW_UNROLL
    for (int w = 0; w < 4; w += 2)
      add(0, lines[w], lines[w + 1],
          {shifted(0, w), shifted(1, w), shifted(0, w + 1), shifted(1, w + 1)});
  }
};

// Returns in byte i the byte 4 `place` + d - i of a longer polynomial, or zero if there is none.
template <int WORDS>
FW_INLINE u32 shifted_bytes(const u32 (&words)[WORDS], int place) {
  const auto word = [&](int w) { return 0 <= w && w < WORDS ? words[w] : 0; };
  const auto own = [&](int w) { return own_coefficient() < 4 ? word(w) : word(w + 1); };
  return select_bytes(own(place - 1), own(place), 0x1234 + 0x1111 * (own_coefficient() % 4));
}

template <>
struct Convolution<Gfp64> : OfBytes<Gfp64> {
  static constexpr int OCTETS = 2;

  template <class Add>
  static FW_INLINE void multiply(const Gfp64&, const Lines& lines, const Chunk<4>* x, Add add) {
    FW_UNROLL
    for (int w = 0; w < 4; w += 2) {
      const u32 element[] = {x->word[w], x->word[w + 1]};
      const auto at = [&](int place) { return shifted_bytes(element, place); };
      add(0, lines[w], lines[w + 1], {at(0), at(2), at(-1), at(1)});
    }
  }
};

// The digits of both factors are taken apart on the way, which bounds the speed if they are many.
// The lowest four of the large factor give the first group, and the others give the second, whose
// coefficients start at the fourth.
template <>
struct Convolution<Gfpm> : OfBytes<Gfpm> {
  static constexpr int OCTETS = 4;

  struct Sum : OfBytes::Sum {
    FW_INLINE void add(const Gfpm& field, u32 count, u32 weight) {
      OfBytes::Sum::add(field, count % field.digits.p, weight);
    }
  };

  // Code for a fixed number of digits is a third faster. Those that a field lacks are zeros.
  template <class Add>
  static FW_INLINE void multiply(const Gfpm& field, Lines& lines, Chunk<4>* x, Add add) {
    if (field.digits.degree <= 3)
      with_digits<3>(field, lines, *x, add);
    else if (field.digits.degree <= 5)
      with_digits<5>(field, lines, *x, add);
    else if (field.digits.degree <= 6)
      with_digits<6>(field, lines, *x, add);
    else  // Only ternary fields have more.
      with_digits<gfpm::MOST_DIGITS>(field, lines, *x, add);
  }

 private:
  // This takes much code, so the upper words of the lines move down through one copy of it.
  template <int DIGITS, class Add>
  static FW_INLINE void with_digits(const Gfpm& field, Lines& lines, Chunk<4>& x, Add add) {
    FW_NO_UNROLL
    for (int half = 0; half < 2; half++) {
      FW_UNROLL
      for (int w = 0; w < 2; w++) {
        multiply_pairs<DIGITS>(field, lines[w], x.word[w], add);
        x.word[w] = x.word[w + 2];
        FW_UNROLL
        for (int l = 0; l < OWN_LINES; l++) lines[w][l] = lines[w + 2][l];
      }
    }
  }

  template <int DIGITS, class Add>
  static FW_INLINE void multiply_pairs(const Gfpm& field, const Words& pairs, u32 x, Add add) {
    constexpr int WORDS = (DIGITS + 3) / 4;
    u32 x_rests[] = {x & 0xFFFF, x >> 16}, x_words[2][WORDS];
    FW_UNROLL
    for (int i = 0; i < 2 * WORDS; i++)
      x_words[i % 2][i / 2] = take_word(field, x_rests[i % 2], DIGITS - i / 2 * 4);
    const auto at = [&](int half, int place) { return shifted_bytes(x_words[half], place); };
    if constexpr (DIGITS == gfpm::MOST_DIGITS)
      add_ternary(pairs, at, add);
    else
      add_digits<DIGITS>(field, pairs, at, add);
  }

  // at(half, place) is `shifted_bytes` of the digits of that half of the small factor's word.
  template <int DIGITS, class At, class Add>
  static FW_INLINE void add_digits(const Gfpm& field, const Words& pairs, At at, Add add) {
    Words rests[2], words[2];
    FW_UNROLL
    for (int l = 0; l < OWN_LINES; l++)
      rests[0][l] = pairs[l] & 0xFFFF, rests[1][l] = pairs[l] >> 16;
    FW_UNROLL
    for (int w = 0; 4 * w < DIGITS; w++) {
      FW_UNROLL
      for (int i = 0; i < 2 * OWN_LINES; i++)
        words[i % 2][i / 2] = take_word(field, rests[i % 2][i / 2], DIGITS - 4 * w);
      add(w, words[0], words[1], {at(0, 0), at(0, 2), at(1, 0), at(1, 2)});
    }
  }

  // Here a word has two digits of both elements, so those of the small factor are paired alike.
  template <class At, class Add>
  static FW_INLINE void add_ternary(const Words& pairs, At at, Add add) {
    const auto paired = [&](int i, int place) {
      place -= i / 4;
      return select_bytes(at(0, place), at(1, place), i % 2 ? 0x7632 : 0x5410);
    };
    ternary::Digits digits[OWN_LINES];
    FW_UNROLL
    for (int l = 0; l < OWN_LINES; l++) digits[l] = ternary::Digits::of(pairs[l]);
    FW_UNROLL
    for (int i = 0; i < 5; i += 2) {
      Words first, second;
      FW_UNROLL
      for (int l = 0; l < OWN_LINES; l++)
        first[l] = digits[l].word(i), second[l] = i < 4 ? digits[l].word(i + 1) : 0;
      add(i > 0, first, second, {paired(i, 0), paired(i, 2), paired(i + 1, 0), paired(i + 1, 2)});
    }
  }

  // Returns as bytes the four lowest of so many digits, and removes them unless they are the last.
  // Each digit is a rest less p times the next rest, so the word is linear in the rests.
  static FW_INLINE u32 take_word(const Gfpm& field, u32& rest, int digits) {
    u32 word = rest;
    FW_UNROLL
    for (int i = 0; i < 4 && i + 1 < digits; i++) {
      rest = quotient(rest, field.of_digit[0]);
      word += rest * ((256 - field.digits.p) << 8 * i);
    }
    return word;
  }
};

}  // namespace product
