// Elementwise arithmetic and comparison of flat arrays, for any field.
//
// The work goes in short runs, so that a repeated operand can be read from a small buffer. Memory
// bounds the speed of everything but products and inverses.
#pragma once
#include <type_traits>

#include "field/arithmetic.h"

namespace field {
namespace {

template <class Arithmetic, class Function>
FW_INLINE void map_vectors(u8* out, const u8* a, const u8* b, i64 bytes, Function function) {
  constexpr int BYTES = Arithmetic::BYTES;
  const auto map = [&](i64 at, i64 count) FW_INLINED {
    const auto x = Arithmetic::load(a + at, count), y = Arithmetic::load(b + at, count);
    Arithmetic::store(out + at, function(x, y), count);
  };
  i64 at = 0;
  for (; at + BYTES <= bytes; at += BYTES) map(at, BYTES);
  if (at < bytes) map(at, bytes - at);
}

template <class Arithmetic>
FW_INLINE void multiply_words(const Arithmetic& arithmetic, u8* out, const u8* a, const u8* b,
                              i64 bytes) {
  map_vectors<Arithmetic>(out, a, b, bytes,
                          [&](auto u, auto v) FW_INLINED { return arithmetic.multiply(u, v); });
}

template <class Isa>
FW_INLINE void multiply_words(const Gfpm<Isa>& arithmetic, u8* out, const u8* a, const u8* b,
                              i64 bytes) {
  arithmetic.multiply(out, a, b, bytes);
}

// Writes a byte for each element: whether the two differ, or the opposite if `flip` is 1.
template <class Arithmetic>
FW_INLINE void compare(u8* __restrict out, const u8* a, const u8* b, i64 words, u8 flip) {
  using Word = typename Arithmetic::Word;
  constexpr u64 EACH_BYTE = 0x0101010101010101, BIT_OF_EACH_BYTE = 0x8040201008040201;
  for (i64 i = 0; i < words; i++) {
    const Word difference = word_at<Word>(a, i) ^ word_at<Word>(b, i);
    if constexpr (Arithmetic::PER_WORD == 1) {
      out[i] = (difference != 0) ^ flip;
    } else {
      const u64 bits = difference * EACH_BYTE & BIT_OF_EACH_BYTE;
      set_word<u64>(out, i, ((bits + 0x7F * EACH_BYTE) >> 7 & EACH_BYTE) ^ flip * EACH_BYTE);
    }
  }
}

// `invert_many` is null if the arithmetic's own inversion is as fast.
template <class Arithmetic, auto invert_many = nullptr>
void apply_elementwise(const Field& field, elementwise::Operation operation, u8* out,
                       elementwise::Operand a, elementwise::Operand b, i64 words) {
  using namespace elementwise;
  using Word = typename Arithmetic::Word;
  using Vector = typename Arithmetic::Vector;
  constexpr int RUN = MOST_INVERSES;
  if constexpr (!std::is_null_pointer_v<decltype(invert_many)>)
    if (operation == INVERT && !a.is_repeated) return invert_many(field, out, a.words, words);
  const Arithmetic arithmetic(field);
  Word repeats[2][RUN];
  for (int i = 0; (a.is_repeated || b.is_repeated) && i < smaller<i64>(RUN, words); i++)
    repeats[0][i] = word_at<Word>(a.words, 0), repeats[1][i] = word_at<Word>(b.words, 0);

  for (i64 first = 0; first < words; first += RUN) {
    const i64 count = smaller<i64>(RUN, words - first), at = first * sizeof(Word);
    const u8* const x = a.is_repeated ? reinterpret_cast<u8*>(repeats[0]) : a.words + at;
    const u8* const y = b.is_repeated ? reinterpret_cast<u8*>(repeats[1]) : b.words + at;
    const auto map = [&](auto function) FW_INLINED {
      map_vectors<Arithmetic>(out + at, x, y, count * sizeof(Word), function);
    };
    switch (operation) {
      case ADD:
        map([&](Vector u, Vector v) FW_INLINED { return arithmetic.add(u, v); });
        break;
      case SUBTRACT:
        map([&](Vector u, Vector v) FW_INLINED { return arithmetic.subtract(u, v); });
        break;
      case MULTIPLY:
        multiply_words(arithmetic, out + at, x, y, count * sizeof(Word));
        break;
      case NEGATE:
        map([&](Vector u, Vector) FW_INLINED { return arithmetic.subtract(Vector{}, u); });
        break;
      case INVERT:
        arithmetic.invert(out + at, x, count);
        break;
      default:
        compare<Arithmetic>(out + first * Arithmetic::PER_WORD, x, y, count, operation == EQUAL);
    }
  }
}

}  // namespace
}  // namespace field
