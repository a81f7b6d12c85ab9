// The matrix product, blocked for the caches and the registers.
//
// A band of A is copied, and stays in the second-level cache. B passes through the first in strips
// a few vectors wide, each prepared once for the whole band. A tile of C is summed in registers.
// The arithmetic's own multiplication bounds the speed.
#pragma once
#include <type_traits>

#include "field/vectors.h"

namespace field {
namespace {

constexpr int BAND_BYTES = 256 << 10, CACHE_LINE = 64, ROWS_AHEAD = 16;

// Adds to each row of sums the products of STEP adjacent words and as many rows of operands.
template <int STEP, class Arithmetic, int ROWS, int VECTORS>
FW_INLINE void add_terms(const Arithmetic& arithmetic,
                         typename Arithmetic::Sum (&sums)[ROWS][VECTORS],
                         const typename Arithmetic::Packed* words, i64 stride,
                         const typename Arithmetic::Operand (*operands)[VECTORS]) {
  FW_UNROLL
  for (int i = 0; i < ROWS; i++) {
    FW_UNROLL
    for (int k = 0; k < STEP; k++) {
      const auto factor = arithmetic.factor(words[i * stride + k]);
      FW_UNROLL
      for (int v = 0; v < VECTORS; v++)
        sums[i][v] = arithmetic.add_product(sums[i][v], factor, operands[k][v]);
    }
  }
}

// After a loop, this stops GCC from keeping a second copy of each of its sums.
template <class Isa, class Sum, int ROWS, int VECTORS>
FW_INLINE void hold(Sum (&sums)[ROWS][VECTORS]) {
  FW_UNROLL
  for (int i = 0; i < ROWS * VECTORS; i++)
    sums[i / VECTORS][i % VECTORS] = Isa::held(sums[i / VECTORS][i % VECTORS]);
}

// Returns what some bytes of the output become.
template <class Arithmetic, class Vector>
FW_INLINE Vector updated(const Arithmetic& arithmetic, const u8* c, i64 bytes, Vector sum,
                         Update update) {
  if (update == Update::SET) return sum;
  const Vector old = Arithmetic::load(c, bytes);
  return update == Update::ADD ? arithmetic.add(old, sum) : arithmetic.subtract(old, sum);
}

template <class Arithmetic>
FW_INLINE void update_vector(const Arithmetic& arithmetic, u8* c, i64 bytes,
                             typename Arithmetic::Vector sum, Update update) {
  Arithmetic::store(c, updated(arithmetic, c, bytes, sum, update), bytes);
}

// Returns what the terms from `first` on do, once those before them are in the output.
FW_INLINE Update from_term(i64 first, Update update) {
  return first && update == Update::SET ? Update::ADD : update;
}

// Brings rows that are too far apart for the processor to foresee into the second-level cache.
FW_INLINE void prefetch(Window window) {
  for (i64 row = 0; row < window.rows; row++) {
    for (i64 byte = 0; byte < window.columns; byte += CACHE_LINE)
      __builtin_prefetch(window.row(row) + byte, 0, 2);
    __builtin_prefetch(window.row(row) + window.columns - 1, 0, 2);
  }
}

// Returns the size of the fewest equal parts of at most `most`, rounded up to a multiple.
FW_INLINE i64 even_share(i64 size, i64 most, i64 multiple) {
  return size <= most ? size : divide_up(size, divide_up(size, most) * multiple) * multiple;
}

template <int FIRST, class Longs, int... I>
FW_INLINE auto some_longs(Longs longs, std::integer_sequence<int, I...>) {
  return VectorOf<u64, 8 * sizeof...(I)>{longs[FIRST + I]...};
}

// Returns the union of a vector's 64-bit lanes, or their sum over GF(2).
template <bool IS_SUM, class Vector>
FW_INLINE u64 across_longs(Vector vector) {
  constexpr int HALF = sizeof vector / 16;
  const auto longs = VectorOf<u64, sizeof vector>(vector);
  if constexpr (HALF == 1) {
    return IS_SUM ? longs[0] ^ longs[1] : longs[0] | longs[1];
  } else {
    constexpr auto lanes = std::make_integer_sequence<int, HALF>();
    const auto first = some_longs<0>(longs, lanes), second = some_longs<HALF>(longs, lanes);
    return across_longs<IS_SUM>(IS_SUM ? first ^ second : first | second);
  }
}

// Loads the vector at this byte of a row of so many, with zeros after its end.
template <class Isa>
FW_INLINE typename Isa::Vector load_within(const u8* row, i64 at, i64 bytes) {
  if (at + Isa::BYTES <= bytes) return Isa::load(row + at, Isa::BYTES);
  return at < bytes ? Isa::load(row + at, bytes - at) : typename Isa::Vector{};
}

// Sets so many bytes of each row of `to`, with zeros after the end of that of `from`.
template <class Isa>
__attribute__((noinline)) void copy_window(Window to, Window from, i64 bytes) {
  const i64 whole = smaller(bytes, from.columns) / Isa::BYTES * Isa::BYTES;
  const bool may_overlap = whole && whole < bytes && bytes <= from.columns;
  for (i64 row = 0; row < from.rows; row++) {
    const auto copy = [&](i64 at) FW_INLINED {
      set_word(to.row(row) + at, 0, Isa::held(Isa::load(from.row(row) + at, Isa::BYTES)));
    };
    for (i64 at = 0; at < whole; at += Isa::BYTES) copy(at);
    if (may_overlap) copy(bytes - Isa::BYTES);
    for (i64 at = whole; !may_overlap && at < bytes; at += Isa::BYTES)
      Isa::store(to.row(row) + at, load_within<Isa>(from.row(row), at, from.columns),
                 smaller<i64>(Isa::BYTES, bytes - at));
  }
}

// This multiplies by a band of A whose words each multiply whole vectors of B.
template <class Arithmetic>
class Band {
 public:
  using Word = typename Arithmetic::Word;
  using Packed = typename Arithmetic::Packed;
  static constexpr int TILE_ROWS = Arithmetic::TILE_ROWS;
  static constexpr int WORDS = Arithmetic::BAND_WORDS;
  static constexpr int ROWS = BAND_BYTES / (WORDS * sizeof(Packed)) / TILE_ROWS * TILE_ROWS;

  FW_INLINE void pack(const Field& field, Window a) {
    const Arithmetic arithmetic(field);
    for (i64 row = 0; row < a.rows; row++) {
      prefetch(part(a, row + ROWS_AHEAD, 0, 1, a.columns));
      if constexpr (!std::is_same_v<Packed, Word>) {
        for (i64 i = 0, end = a.columns / sizeof(Word); i < end; i++)
          words_[row][i] = arithmetic.pack(word_at<Word>(a.row(row), i));
      } else {
        for (i64 byte = 0; byte < a.columns; byte += BYTES) {
          const Vector words = load_within<Arithmetic>(a.row(row), byte, a.columns);
          std::memcpy(words_[row] + byte / sizeof(Word), &words, BYTES);
        }
      }
    }
  }

  FW_INLINE void multiply(const Field& field, Window c, Window b, Update update) {
    in_strips<Arithmetic::TILE_VECTORS>(field, c, b, update, 0);
  }

 private:
  using Vector = typename Arithmetic::Vector;
  using Operand = typename Arithmetic::Operand;
  using Sum = typename Arithmetic::Sum;
  static constexpr int BYTES = Arithmetic::BYTES, STEP = Arithmetic::STEP;
  static constexpr int STRIP_BYTES = Arithmetic::STRIP_BYTES;

  // Takes strips of so many vectors from byte `left` on, and then narrower ones.
  template <int VECTORS>
  FW_INLINE void in_strips(const Field& field, Window c, Window b, Update update, i64 left) {
    constexpr int WIDTH = VECTORS * BYTES, DEPTH = STRIP_BYTES / (VECTORS * sizeof(Operand));
    const bool may_overlap = !Arithmetic::MASKS_BYTES && c.columns > BYTES;
    for (; left + WIDTH - BYTES < c.columns; left += WIDTH) {
      const Window out = part(c, 0, left, c.rows, WIDTH);
      for (i64 word = 0; word < b.rows; word += DEPTH)
        multiply_strip<VECTORS>(field, out, word, part(b, word, left, DEPTH, WIDTH),
                                from_term(word, update), may_overlap ? WIDTH - out.columns : 0,
                                left + WIDTH < b.columns ? WIDTH : b.rows * b.stride - left);
    }
    if constexpr (VECTORS > 1) in_strips<VECTORS / 2>(field, c, b, update, left);
  }

  template <int ROWS, int VECTORS>
  static FW_INLINE void sum_tile(const Arithmetic& arithmetic, Sum (*out)[VECTORS],
                                 const Packed* words, const Operand (*strip)[VECTORS], i64 depth) {
    Sum sums[ROWS][VECTORS] = {};
    for (i64 k = 0; k < depth; k += STEP)
      add_terms<STEP>(arithmetic, sums, words + k, WORDS, strip + k);
    hold<Arithmetic>(sums);
    FW_UNROLL
    for (int i = 0; i < ROWS * VECTORS; i++)
      out[i / VECTORS][i % VECTORS] = sums[i / VECTORS][i % VECTORS];
  }

  // A row that is alone uses each operand once, so it prepares them as it goes.
  template <int VECTORS, class Prepare>
  static FW_INLINE void sum_lone_row(const Arithmetic& arithmetic, Sum (&out)[VECTORS],
                                     const Packed* words, Prepare prepare, i64 depth) {
    Sum sums[1][VECTORS] = {};
    for (i64 k = 0; k < depth; k++) {
      Operand operands[VECTORS];
      prepare(operands, k);
      add_terms<1>(arithmetic, sums, words + k, 0, &operands);
    }
    FW_UNROLL
    for (int v = 0; v < VECTORS; v++) out[v] = sums[0][v];
  }

  // Parts of vectors are slow to load, so the last vector starts `overlap` bytes early if it can.
  // The next strip is `ahead` bytes on. The last tile also multiplies whatever lies below the band,
  // and drops those sums.
  template <int VECTORS>
  void multiply_strip(const Field& field, Window c, i64 first_word, Window b, Update update,
                      i64 overlap, i64 ahead) {
    const Arithmetic arithmetic(field);
    const auto place = [&](int v) { return v * BYTES - (v + 1 < VECTORS ? 0 : overlap); };
    const auto bytes = [&](int v) { return v + 1 < VECTORS ? BYTES : c.columns - place(v); };
    const i64 depth = divide_up(b.rows, STEP) * STEP;
    const auto prepare = [&](Operand(&operands)[VECTORS], i64 k) FW_INLINED {
      FW_UNROLL
      for (int v = 0; v < VECTORS; v++) {  // Rows past the last count as zero.
        if (v * BYTES % CACHE_LINE == 0) __builtin_prefetch(b.row(k) + ahead + v * BYTES, 0, 2);
        const bool exists = STEP == 1 || k < b.rows;
        arithmetic.prepare(operands[v],
                           exists ? Arithmetic::load(b.row(k) + place(v), bytes(v)) : Vector{});
      }
    };
    const auto strip = reinterpret_cast<Operand(*)[VECTORS]>(strip_);
    for (i64 k = 0; c.rows > 1 && k < depth; k++) prepare(strip[k], k);

    const Vector own = VECTORS == 1 && overlap ? last_bytes<Vector>(BYTES - overlap) : Vector{};
    for (i64 top = 0; top < c.rows; top += TILE_ROWS) {
      prefetch(part(c, top + ROWS_AHEAD, 0, TILE_ROWS, VECTORS * BYTES));
      Sum sums[TILE_ROWS][VECTORS];
      FW_UNROLL
      for (int i = 0; i < TILE_ROWS * VECTORS; i++) sums[i / VECTORS][i % VECTORS] = Sum{};
      const auto sum = [&]() FW_INLINED {
        sum_tile<TILE_ROWS>(arithmetic, sums, words_[top] + first_word, strip, depth);
      };
      if (c.rows == 1)
        sum_lone_row(arithmetic, *sums, *words_ + first_word, prepare, b.rows);
      else if (2 * (c.rows - top) <= TILE_ROWS)
        for (i64 row = top; row < c.rows; row++)
          sum_tile<1>(arithmetic, sums + (row - top), words_[row] + first_word, strip, depth);
      else if constexpr (VECTORS > 2)  // It needs the registers of the other steps' constants.
        [&]() __attribute__((noinline)) { sum(); }();
      else
        sum();
      FW_UNROLL
      for (int i = 0; i < TILE_ROWS; i++) {
        if (top + i == c.rows) break;
        u8* const out = c.row(top + i);
        Vector results[VECTORS];
        FW_UNROLL
        for (int v = 0; v < VECTORS; v++)
          results[v] =
              updated(arithmetic, out + place(v), bytes(v), arithmetic.finish(sums[i][v]), update);
        if (VECTORS == 1 && overlap)  // The strip before has already updated those lanes.
          *results = (*results & own) | (word_at<Vector>(out - overlap, 0) & ~own);
        FW_UNROLL
        for (int v = 0; v < VECTORS; v++) Arithmetic::store(out + place(v), results[v], bytes(v));
      }
    }
  }

  Operand strip_[STRIP_BYTES / sizeof(Operand)];
  Packed words_[ROWS][WORDS];
};

// Takes a product through a band that holds so many rows of A.
template <class Band>
FW_INLINE void in_bands(Band& band, i64 rows, const Field& field, Window c, Window a, Window b,
                        Update update) {
  static_assert(Band::WORDS >= IN_PLACE_WORDS);
  constexpr int WORD = sizeof(typename Band::Word);
  for (i64 top = 0; top < c.rows; top += rows)
    for (i64 word = 0; word < b.rows; word += Band::WORDS) {
      band.pack(field, part(a, top, word * WORD, rows, Band::WORDS * WORD));
      band.multiply(field, part(c, top, 0, rows, c.columns),
                    part(b, word, 0, Band::WORDS, b.columns), from_term(word, update));
    }
}

template <class Band>
void product(const Field& field, Window c, Window a, Window b, Update update) {
  static_assert(sizeof(Band) <= BLOCK_BYTES);
  in_bands(*static_cast<Band*>(workspace()), Band::ROWS, field, c, a, b, update);
}

}  // namespace
}  // namespace field
