// The vector operations that any processor has, by the compiler's own vector types. An instruction
// set derives from Vectors, and hides those for which it has something faster.
//
// This and the other templates are private to each file that includes them, and use nothing of the
// standard library's that has code: the linker could keep a copy built for another processor.
#pragma once
#include <cstring>
#include <type_traits>
#include <utility>

#include "field/field.h"

// This is FW_INLINE for a lambda.
#define FW_INLINED __attribute__((always_inline))

namespace field {
namespace {

constexpr int MOST_INVERSES = 256;  // One call of an arithmetic's `invert` takes at most so many.
constexpr int SECTION = 16;         // Shuffles are quick within so many bytes of a vector.

template <class Lane, int BYTES>
struct VectorType {
  typedef Lane Type __attribute__((vector_size(BYTES)));
};

template <class Lane, int BYTES>
using VectorOf = typename VectorType<Lane, BYTES>::Type;

template <class Vector>
struct Pair {
  Vector first, second;
};

template <class Word>
FW_INLINE Word word_at(const void* words, i64 index) {
  Word word;
  std::memcpy(&word, static_cast<const u8*>(words) + index * sizeof word, sizeof word);
  return word;
}

template <class Word>
FW_INLINE void set_word(void* words, i64 index, Word word) {
  std::memcpy(static_cast<u8*>(words) + index * sizeof word, &word, sizeof word);
}

// Returns the next eight bytes, with zeros after the `available` ones.
FW_INLINE u64 load_long(const u8* from, i64 available) {
  const auto byte = [&](i64 i) { return u64(from[i]) << 8 * i; };
  if (available >= 8) return word_at<u64>(from, 0);
  if (available >= 4)
    return word_at<u32>(from, 0) | u64(word_at<u32>(from + available - 4, 0))
                                       << 8 * (available - 4);
  return available > 0 ? byte(0) | byte(available / 2) | byte(available - 1) : 0;
}

// Stores as many of eight bytes as there is room for.
FW_INLINE void store_long(u8* to, u64 bytes, i64 room) {
  if (room >= 8) {
    set_word(to, 0, bytes);
  } else if (room >= 4) {
    set_word<u32>(to, 0, bytes), set_word<u32>(to + room - 4, 0, bytes >> 8 * (room - 4));
  } else if (room > 0) {
    to[0] = bytes, to[room / 2] = bytes >> room / 2 * 8, to[room - 1] = bytes >> 8 * (room - 1);
  }
}

template <int WIDTH>
struct Vectors {
  static constexpr int BYTES = WIDTH, LANES = BYTES / sizeof(u32), SHORTS = 2 * LANES,
                       REGISTERS = 16;
  // Vectors pass between the kernels and their arithmetic as the first type, whatever they hold.
  using Vector = VectorOf<u32, BYTES>;
  using Shorts = VectorOf<u16, BYTES>;
  using Longs = VectorOf<u64, BYTES>;
  using Sum = Vector;
  // A product sums the terms of so many words before it adds them to its output, and prepares so
  // much of its right factor at a time.
  static constexpr int BAND_WORDS = 256, STRIP_BYTES = 32 << 10;
  static_assert(BYTES <= LARGEST_VECTOR);

  // This says whether a part of a vector is as quick to load and store as a whole one.
  static constexpr bool MASKS_BYTES = false;

  // Loads `count` bytes, from 1 to BYTES, and zeros after them.
  static FW_INLINE Vector load(const u8* from, i64 count) {
    return count == BYTES ? word_at<Vector>(from, 0) : load_part(from, count);
  }

  // A vector that went through memory in pieces would wait for them to reach the cache.
  __attribute__((noinline)) static Vector load_part(const u8* from, i64 count) {
    Longs part = {};
    FW_UNROLL
    for (int i = 0; i < BYTES / 8; i++)
      if (8 * i < count) part[i] = load_long(from + 8 * i, count - 8 * i);
    return Vector(part);
  }

  // Loads the sections of a vector from places that are `step` bytes apart.
  static FW_INLINE Vector load_sections(const u8* from, i64) {
    static_assert(BYTES == SECTION);
    return load(from, BYTES);
  }

  static FW_INLINE void store(u8* to, Vector vector, i64 count) {
    count == BYTES ? set_word(to, 0, vector) : store_part(to, vector, count);
  }

  __attribute__((noinline)) static void store_part(u8* to, Vector vector, i64 count) {
    FW_UNROLL
    for (int i = 0; i < BYTES / 8; i++)
      if (8 * i < count) store_long(to + 8 * i, Longs(vector)[i], count - 8 * i);
  }

  static FW_INLINE Vector multiply_high(Vector a, Vector b) {
    for (int lane = 0; lane < LANES; lane++) a[lane] = u64(a[lane]) * b[lane] >> 32;
    return a;
  }

  static FW_INLINE Shorts multiply_high(Shorts a, Shorts b) {
    using Wide = VectorOf<u32, 2 * BYTES>;
    const Wide products = __builtin_convertvector(a, Wide) * __builtin_convertvector(b, Wide);
    return __builtin_convertvector(products >> 16, Shorts);
  }

  // Multiplies the lower 32 bits of each lane.
  static FW_INLINE Longs multiply_halves(Longs a, Longs b) {
    return (a & 0xFFFFFFFF) * (b & 0xFFFFFFFF);
  }

  // This says whether one instruction does the next function's work.
  static constexpr bool MULTIPLIES_PAIRS = false;

  // Adds to each lane the products of its two signed halves in `a` and `b`.
  static FW_INLINE Vector add_pair_products(Vector sum, Vector a, Vector b) {
    using Signed = VectorOf<int, BYTES>;
    const auto upper = [](Vector lanes) { return Signed(lanes) >> 16; };
    return sum + Vector(upper(a) * upper(b)) + Vector(upper(a << 16) * upper(b << 16));
  }

  // Adds the products of each lane's four bytes, which are below 128, to sums that only `total`
  // can read. Half of the products that go into a lane must not add up to 2^16.
  static FW_INLINE Vector add_quad_products(Vector sum, Vector a, Vector b) {
    const Shorts x = Shorts(a), y = Shorts(b);
    return Vector(Shorts(sum) + (x & 0xFF) * (y & 0xFF) + (x >> 8) * (y >> 8));
  }

  // This says whether those sums have 32 bits. The bytes of `a` may then be any, and those of `b`
  // are signed.
  static constexpr bool SUMS_WHOLE_QUADS = false;

  static FW_INLINE Vector total(Vector sums) { return (sums & 0xFFFF) + (sums >> 16); }

  // Returns a vector that `look_up` can use as a table of these 16 bytes.
  static FW_INLINE Vector table(const u8* entries) { return load(entries, 16); }

  // Each section of the indices has its own section of the table.
  static FW_INLINE Vector look_up(Vector table, Vector indices) {
    using Bytes = VectorOf<u8, BYTES>;
    Bytes found = Bytes(indices);
    for (int i = 0; i < BYTES; i++) found[i] = Bytes(table)[found[i]];
    return Vector(found);
  }

  // Returns how many bits of each byte are set.
  static FW_INLINE Vector ones_in_bytes(Vector bits) {
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return (bits + (bits >> 4)) & 0x0F0F0F0F;
  }

  // While the bits of eight vectors are counted, idle scalar units count those of so many u64.
  static constexpr int SCALAR_COUNTS = 0;

  // Returns the sum of each eight bytes.
  static FW_INLINE Longs sums_of_bytes(Vector bytes) {
    const Longs pairs = Longs((bytes & 0x00FF00FF) + (bytes >> 8 & 0x00FF00FF));
    const Longs fours = pairs + (pairs >> 32);
    return (fours + (fours >> 16)) & 0xFFFF;
  }

  // These go between 16-bit lanes and as many bytes in memory.
  static FW_INLINE Shorts widen(const u8* from) {
    VectorOf<u8, SHORTS> bytes;
    std::memcpy(&bytes, from, SHORTS);
    return __builtin_convertvector(bytes, Shorts);
  }

  static FW_INLINE void narrow(u8* to, Shorts lanes) {
    const auto bytes = __builtin_convertvector(lanes, VectorOf<u8, SHORTS>);
    std::memcpy(to, &bytes, SHORTS);
  }

  static FW_INLINE Vector finish(Vector sum) { return sum; }

  // Keeps a vector in a register. A compiler left to itself regroups running sums until it runs out
  // of registers, and loads an operand again for each use.
  template <class Lanes>
  static FW_INLINE Lanes held(Lanes vector) {
#if defined(__x86_64__)
    asm("" : "+v"(vector));
#elif defined(__aarch64__)
    asm("" : "+w"(vector));
#endif
    return vector;
  }

  static FW_INLINE Pair<Vector> held(Pair<Vector> pair) {
    return {held(pair.first), held(pair.second)};
  }
};

// Compilers make one shuffle of this.
template <int HALF, class Lanes, int... I>
FW_INLINE Lanes interleave_halves(Lanes a, Lanes b, std::integer_sequence<int, I...>) {
  constexpr int N = SECTION / sizeof a[0];
  return Lanes{(I % 2 ? b[I / N * N + HALF * N / 2 + I % N / 2]
                      : a[I / N * N + HALF * N / 2 + I % N / 2])...};
}

// Takes pieces of SIZE bytes from the two vectors in turn: from the first half of each section, and
// from the second.
template <int SIZE, class Vector>
FW_INLINE Pair<Vector> interleave(Vector a, Vector b) {
  using Piece = std::conditional_t<(SIZE < 4), std::conditional_t<SIZE == 1, u8, u16>,
                                   std::conditional_t<SIZE == 4, u32, u64>>;
  using Lanes = VectorOf<Piece, sizeof a>;
  constexpr auto lanes = std::make_integer_sequence<int, sizeof a / SIZE>();
  return {Vector(interleave_halves<0>(Lanes(a), Lanes(b), lanes)),
          Vector(interleave_halves<1>(Lanes(a), Lanes(b), lanes))};
}

// Returns a mask of so many bytes at the end of a vector.
template <class Vector>
FW_INLINE Vector last_bytes(i64 count) {
  Vector mask = {};
  std::memset(reinterpret_cast<u8*>(&mask + 1) - count, 0xFF, count);
  return mask;
}

// Returns the integers nearest to zero in the classes of some elements of GF(p), in two's
// complement.
template <class T>
FW_INLINE T centred(gfp::Modulus modulus, T elements) {
  return elements > modulus.p / 2 ? elements - modulus.p : elements;
}

// Where loads bound the speed, this reads eight words with few of them.
template <class Word>
struct EightWords {
  FW_INLINE explicit EightWords(const void* from) {
    FW_UNROLL
    for (u32 i = 0; i < sizeof(Word); i++) longs[i] = word_at<u64>(from, i);
  }

  FW_INLINE u64 operator[](int i) const {
    return Word(longs[i * sizeof(Word) / 8] >> i * sizeof(Word) % 8 * 8);
  }

  u64 longs[sizeof(Word)];
};

// Only so many bits of a word are read as an entry has.
template <class Word, class Entry>
FW_INLINE void look_up_words(void* out, const Entry* table, const void* in, i64 count) {
  i64 i = 0;
  for (; i + 8 <= count; i += 8) {
    const EightWords<Word> words(static_cast<const u8*>(in) + i * sizeof(Word));
    FW_UNROLL
    for (int j = 0; j < 8; j++) set_word<Word>(out, i + j, table[Entry(words[j])]);
  }
  for (; i < count; i++) set_word<Word>(out, i, table[Entry(word_at<Word>(in, i))]);
}

}  // namespace
}  // namespace field
