// The product in GF(2), by tables of sums of rows or, where A is sparse or has few rows, by adding
// each row of B that a bit of A picks. Loads bound the speed of both.
#pragma once
#include "field/arithmetic/gf2.h"
#include "field/product.h"

namespace field {
namespace {

// This is the method of the Four Russians. Each four bits of A find a sum of rows of B in a table.
// The tables of 32 rows of a strip of B stay in the first-level cache, while the strip of C passes
// by them from the second.
template <class Isa>
class BandOfTables : public Characteristic2<Isa> {
 public:
  using Vector = typename Isa::Vector;
  static constexpr int BYTES = Isa::BYTES, WORDS = 128, ROWS = 1024, FEW_BYTES = BYTES;
  static constexpr int MACS_PER_BOUND = 4 * 8 * BYTES;

  // The empty statement makes the compiler load the operand each time.
  static FW_INLINE Vector bound(Vector a, const Vector& b) {
    asm("" ::: "memory");
    return a ^ b;
  }

  // Returns roughly the cycles of a product whose rows of B have so many vectors.
  static FW_INLINE i64 cycles(i64 rows, i64 depth, i64 vectors) {
    return (rows * divide_up(depth, DEPTH) + depth) * (5 * vectors + 3) + 32 * rows + 200;
  }

  FW_INLINE void pack(const Field&, Window a) {
    for (i64 row = 0; row < a.rows; row++) {
      prefetch(part(a, row + ROWS_AHEAD, 0, 1, a.columns));
      for (i64 at = 0; at < a.columns; at += 8) {
        const u64 bits = load_long(a.row(row) + at, a.columns - at);
        bits_[at / 4][row] = bits, bits_[at / 4 + 1][row] = bits >> DEPTH;
      }
    }
  }

  FW_INLINE void multiply(const Field&, Window c, Window b, Update update) {
    for (i64 left = 0; left < c.columns; left += MOST_VECTORS * BYTES)
      multiply_strip<MOST_VECTORS>(part(c, 0, left, c.rows, MOST_VECTORS * BYTES),
                                   part(b, 0, left, b.rows, MOST_VECTORS * BYTES), update);
  }

 private:
  static constexpr int DEPTH = 32, TABLES = DEPTH / 4, MOST_VECTORS = 4;

  // Between the first pass and the last, the sums are contiguous, whatever the stride of C.
  template <int VECTORS>
  void multiply_strip(Window c, Window b, Update update) {
    constexpr int WIDTH = VECTORS * BYTES;
    if constexpr (VECTORS > 1)
      if (c.columns <= WIDTH - BYTES) return multiply_strip<VECTORS - 1>(c, b, update);
    const Window sums = {reinterpret_cast<u8*>(sums_), c.rows, c.columns, WIDTH};
    const bool is_whole = c.columns == WIDTH;
    Vector zeros[VECTORS] = {};
    Window from = update == Update::SET ? Window{reinterpret_cast<u8*>(zeros), 0, 0, 0} : c;
    if (update != Update::SET && !is_whole) copy_window<Isa>(from = sums, c, WIDTH);
    for (i64 top = 0; top < b.rows; top += DEPTH) {
      const Window to = top + DEPTH >= b.rows && is_whole ? c : sums;
      const Window terms = part(b, top, 0, DEPTH, WIDTH);
      prefetch(part(b, top + DEPTH, 0, DEPTH, WIDTH));
      fill_tables<VECTORS>(terms);
      add_pass<VECTORS>(to, from, bits_[top / DEPTH], ~0u >> (DEPTH - terms.rows));
      from = to;
    }
    if (!is_whole) copy_window<Isa>(c, sums, c.columns);
  }

  // A table past the last row needs only its first entry.
  template <int VECTORS>
  FW_INLINE void fill_tables(Window b) {
    for (int t = 0; t < TABLES; t++)
      for (int v = 0; v < VECTORS; v++) {
        Vector* const entries = tables_ + t * 16 * VECTORS + v;
        Vector terms[4], sum = *entries = Vector{};
        if (4 * t >= b.rows) continue;
        FW_UNROLL
        for (int i = 0; i < 4; i++)
          terms[i] =
              load_within<Isa>(b.row(smaller<i64>(4 * t + i, b.rows - 1)), v * BYTES, b.columns);
        FW_UNROLL
        for (int i = 1; i < 16; i++)
          entries[(i ^ i / 2) * VECTORS] = sum ^= terms[__builtin_ctz(i)];
      }
  }

  template <int VECTORS>
  __attribute__((noinline)) void add_pass(Window to, Window from, const u32* bits, u32 used) const {
    constexpr int ENTRY = VECTORS * BYTES;
    const Window far = to.stride == ENTRY ? from : to;  // Only the rows of C can lie far apart.
    const u8* const tables = reinterpret_cast<const u8*>(tables_);
    for (i64 row = 0; row < to.rows; row++) {
      if (far.stride != ENTRY) prefetch({far.row(row + ROWS_AHEAD), 1, ENTRY, 0});
      Vector sums[VECTORS];
      FW_UNROLL
      for (int v = 0; v < VECTORS; v++) sums[v] = word_at<Vector>(from.row(row), v);
      const u64 word = bits[row] & used;
      FW_UNROLL
      for (int t = 0; t < TABLES; t++) {
        const u8* entry = tables + (word >> 4 * t & 15) * ENTRY;
        asm("" : "+r"(entry));  // An address with an index would cost some processors more.
        FW_UNROLL
        for (int v = 0; v < VECTORS; v++)
          sums[v] = Isa::held(sums[v] ^ word_at<Vector>(entry, t * 16 * VECTORS + v));
      }
      FW_UNROLL
      for (int v = 0; v < VECTORS; v++) set_word(to.row(row), v, sums[v]);
    }
  }

  alignas(CACHE_LINE) Vector tables_[TABLES * 16 * MOST_VECTORS], sums_[ROWS * MOST_VECTORS];
  u32 bits_[8 * WORDS / DEPTH][ROWS + CACHE_LINE / sizeof(u32)];
};

// Sums so many vectors, each of `bytes`, from this place in some rows. The last starts `overlap`
// bytes early.
template <class Isa, int VECTORS>
FW_INLINE void sum_vectors(u8* out, const u8* const* rows, int count, i64 at, i64 overlap = 0,
                           i64 bytes = Isa::BYTES) {
  const auto place = [&](int v) { return at + v * Isa::BYTES - (v + 1 < VECTORS ? 0 : overlap); };
  typename Isa::Vector sums[VECTORS] = {};
  for (int i = 0; i < count; i++) {
    FW_UNROLL
    for (int v = 0; v < VECTORS; v++) sums[v] ^= Isa::load(rows[i] + place(v), bytes);
  }
  FW_UNROLL
  for (int v = 0; v < VECTORS; v++) Isa::store(out + place(v), sums[v], bytes);
}

// Sets `out` to the sum of the rows of `b` that some bits pick, and of `old` unless that is null.
template <class Isa>
__attribute__((noinline)) void sum_picked_rows(u8* out, const u8* old, Window b, u64 picks) {
  constexpr int BYTES = Isa::BYTES;
  const u8* rows[1 + 64];
  int count = 0;
  if (old) rows[count++] = old;
  for (; picks; picks &= picks - 1) rows[count++] = b.row(__builtin_ctzll(picks));
  if (b.columns <= BYTES) return sum_vectors<Isa, 1>(out, rows, count, 0, 0, b.columns);
  // Parts of vectors are slow to load. So the last one overlaps the one before, in the same pass.
  const i64 overlap = -b.columns & (BYTES - 1), end = b.columns + overlap;
  const i64 last = overlap ? 2 * BYTES : 0;
  i64 at = 0;
  for (; at + 8 * BYTES + last <= end; at += 8 * BYTES) sum_vectors<Isa, 8>(out, rows, count, at);
  for (; at + 4 * BYTES <= end; at += 2 * BYTES) sum_vectors<Isa, 2>(out, rows, count, at);
  if (end - at == 3 * BYTES) sum_vectors<Isa, 3>(out, rows, count, at, overlap);
  if (end - at == 2 * BYTES) sum_vectors<Isa, 2>(out, rows, count, at, overlap);
  if (end - at == BYTES) sum_vectors<Isa, 1>(out, rows, count, at);
}

// Returns the 64 bits of a row of A from this one on, with zeros from the end of B on.
FW_INLINE u64 picks_at(const u8* row, i64 first, i64 depth) {
  if (depth - first >= 64) return word_at<u64>(row, first / 64);
  return load_long(row + first / 8, (depth - first + 7) / 8) & ~(~0ull << (depth - first));
}

// This takes a band of A, as any Band would, and pays only for its ones.
template <class Isa, int WORDS>
void product_by_picks(Window c, Window a, Window b, Update update) {
  constexpr int ROWS = 64, WIDTH = 4096;  // Then 64 rows of B stay in the second-level cache.
  const i64 words = divide_up(b.rows, 64);
  for (i64 top = 0; top < c.rows; top += ROWS) {
    const i64 rows = smaller<i64>(ROWS, c.rows - top);
    u64 picks[WORDS / 8][ROWS], is_picking[WORDS / 8] = {};
    for (i64 i = 0; i < rows; i++)
      for (i64 w = 0; w < words; w++)
        is_picking[w] |= u64((picks[w][i] = picks_at(a.row(top + i), 64 * w, b.rows)) != 0) << i;
    if (update == Update::SET) is_picking[0] = ~0ull >> (ROWS - rows);
    for (i64 left = 0; left < c.columns; left += WIDTH)
      for (i64 w = 0; w < words; w++)
        for (u64 rest = is_picking[w]; rest; rest &= rest - 1) {
          const int i = __builtin_ctzll(rest);
          u8* const out = c.row(top + i) + left;
          sum_picked_rows<Isa>(out, from_term(w, update) == Update::SET ? nullptr : out,
                               part(b, 64 * w, left, 64, WIDTH), picks[w][i]);
        }
  }
}

// Returns whether product_by_picks takes less than so many cycles.
FW_INLINE bool picks_are_faster(Window a, i64 depth, i64 vectors, i64 cycles) {
  const i64 each_one = vectors + 2, each_word = 2 * vectors + 40, last = (depth - 1) / 64;
  cycles -= 2 * a.rows * (last + 1);
  for (i64 row = 0; row < a.rows && cycles > 0; row++) {
    const u64 picks = picks_at(a.row(row), 64 * last, depth);
    i64 ones = __builtin_popcountll(picks), words = picks != 0;
    for (i64 w = 0; w < last; w++) {
      const u64 more = word_at<u64>(a.row(row), w);
      ones += __builtin_popcountll(more), words += more != 0;
    }
    cycles -= ones * each_one + words * each_word;
  }
  return cycles > 0;
}

// This is the method of the Four Russians without vectors. A row of A fits one u64, and one of B a
// few.
constexpr int MOST_LONGS = 8;
FW_CALLED void product_of_longs(Window c, Window a, Window b, Update update) {
  u64 tables[MOST_LONGS][16][16];
  const i64 count = divide_up(b.rows, 4);
  for (i64 at = 0; at < c.columns; at += 8)
    for (i64 t = 0; t < count; t++) {
      u64 terms[4];
      for (i64 i = 0, row = 4 * t; i < 4; i++, row++)
        terms[i] = row < b.rows ? load_long(b.row(row) + at, b.columns - at) : 0;
      sum_subsets(tables[at / 8][t], terms);
    }
  const auto multiply = [&](i64 a_bytes, i64 c_bytes) FW_INLINED {
    for (i64 row = 0; row < c.rows; row++) {
      const u64 picks = load_long(a.row(row), a_bytes);
      for (i64 at = 0; at < c_bytes; at += 8) {
        u64 sum = update == Update::SET ? 0 : load_long(c.row(row) + at, c_bytes - at);
        for (i64 t = 0; t < smaller(count, 2 * a_bytes); t++)
          sum ^= tables[at / 8][t][picks >> 4 * t & 15];
        store_long(c.row(row) + at, sum, c_bytes - at);
      }
    }
  };
  // On the shortest rows, asking for their length would take most of the time.
  a.columns == 1 && c.columns == 1 ? multiply(1, 1) : multiply(a.columns, c.columns);
}

template <class Band>
void product_of_bits(const Field& field, Window c, Window a, Window b, Update update) {
  static_assert(sizeof(Band) <= BLOCK_BYTES && Band::WORDS >= IN_PLACE_WORDS);
  constexpr int DEPTH = 8 * Band::WORDS;
  const i64 vectors = divide_up(c.columns, Band::BYTES), rows = even_share(c.rows, Band::ROWS, 16);
  const i64 longs = divide_up(c.columns, 8), each_row = longs * (b.rows / 4 + 8) + 10;
  if (longs <= MOST_LONGS && (a.columns <= 8 || a.data != c.data) &&
      c.rows * each_row + 5 * longs * b.rows < Band::cycles(c.rows, b.rows, vectors)) {
    for (i64 first = 0; first < b.rows; first += 64)
      product_of_longs(c, part(a, 0, first / 8, a.rows, 8), part(b, first, 0, 64, b.columns),
                       from_term(first, update));
    return;
  }
  Band& band = *static_cast<Band*>(workspace());
  for (i64 top = 0; top < c.rows; top += rows)
    for (i64 first = 0; first < b.rows; first += DEPTH) {
      const Window out = part(c, top, 0, rows, c.columns);
      const Window left = part(a, top, first / 8, rows, Band::WORDS);
      const Window right = part(b, first, 0, DEPTH, b.columns);
      if (picks_are_faster(left, right.rows, vectors,
                           Band::cycles(out.rows, right.rows, vectors))) {
        product_by_picks<Band, Band::WORDS>(out, left, right, from_term(first, update));
      } else {
        band.pack(field, left);
        band.multiply(field, out, right, from_term(first, update));
      }
    }
}

}  // namespace
}  // namespace field
