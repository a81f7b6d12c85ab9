// The product modulo a prime below 2^31, as sums of products of integers.
//
// A panel of B is converted, and stays in the second-level cache. A few rows of A stay in the first
// while they pass along it, and wait in the last for the next panel. A lane of A holds elements
// that are a vector apart, and the lanes of B hold the rows that match. The integer multiplier
// bounds the speed.
#pragma once
#include "field/arithmetic/gfp_by_integers.h"
#include "field/product.h"

namespace field {
namespace {

template <class Way>
class ProductByIntegers {
 public:
  explicit ProductByIntegers(const Way& way) : way_(way) {}

  void run(Window c, Window a, Window b, Update update) {
    const i64 rows = even_share(c.rows, MOST_ROWS, TILE_ROWS);
    const i64 depth = even_share(b.rows, GROUP * STEPS, GROUP * LANES);
    for (i64 top = 0; top < c.rows; top += rows)
      for (i64 first = 0; first < b.rows; first += depth)
        multiply_band(part(c, top, 0, rows, c.columns),
                      part(a, top, first * WORD, rows, depth * WORD),
                      part(b, first, 0, depth, b.columns), from_term(first, update));
  }

 private:
  using Vector = typename Way::Vector;
  static constexpr int BYTES = Way::BYTES, LANES = Way::LANES, WORD = sizeof(u32);
  static constexpr int GROUP = Way::GROUP, PARTS = Way::PARTS;
  // A step multiplies a lane of each row of a tile by a row of operands.
  static constexpr int STEPS = 256, TILE_ROWS = 6, OPERANDS = Way::REGISTERS / 8;
  static constexpr int TILE_VECTORS = OPERANDS / PARTS, MOST_ROWS = 2046;
  static constexpr int PANEL_BYTES = BAND_BYTES / STEPS / PARTS;  // This much of each row of B.
  using Lanes = u32[STEPS];
  using Operands = Vector[OPERANDS];
  static_assert(GROUP * STEPS >= IN_PLACE_WORDS && MOST_ROWS * sizeof(Lanes) <= LARGE_BYTES);

  void multiply_band(Window c, Window a, Window b, Update update) {
    const i64 rest = b.rows % (GROUP * LANES);
    steps_ = (b.rows - rest) / GROUP + smaller<i64>(rest, LANES);
    Lanes* const band = static_cast<Lanes*>(large_workspace());
    for (i64 left = 0; left < c.columns; left += PANEL_BYTES) {
      convert_panel(part(b, 0, left, b.rows, PANEL_BYTES));
      for (i64 top = 0; top < c.rows; top += TILE_ROWS) {
        Lanes* const lanes = c.columns > PANEL_BYTES ? band + top : band;
        if (!left) convert_rows(lanes, a, top);
        const Window out = part(c, top, left, TILE_ROWS, PANEL_BYTES);
        if (3 * out.rows > TILE_ROWS)
          multiply_rows<TILE_ROWS>(out, lanes, update);
        else
          for (i64 i = 0; i < out.rows; i++)
            multiply_rows<1>(part(out, i, 0, 1, PANEL_BYTES), lanes + i, update);
      }
    }
  }

  void convert_rows(Lanes* lanes, Window a, i64 top) const {
    const Way way = way_;
    for (i64 row = top; row < smaller(top + TILE_ROWS, a.rows); row++, lanes++)
      for (i64 at = 0; at < a.columns; at += GROUP * BYTES) {
        Vector group[GROUP];
        FW_UNROLL
        for (int i = 0; i < GROUP; i++) {
          __builtin_prefetch(a.row(row + TILE_ROWS) + at + i * BYTES, 0, 2);
          group[i] = load_within<Way>(a.row(row), at + i * BYTES, a.columns);
        }
        set_word(*lanes, at / (GROUP * BYTES), way.left(group));
      }
  }

  // Returns the operands of the first step for this vector of the panel's columns. A spare step
  // keeps the tiles' operands from starting in the same set of the cache.
  FW_INLINE Vector* operands(u64 vector) const {
    return panel_[vector / TILE_VECTORS * (steps_ + 1)] + vector % TILE_VECTORS * PARTS;
  }

  // Rows past the last count as zero.
  void convert_panel(Window b) const {
    const ProductByIntegers self = *this;
    for (i64 step = 0; step < self.steps_; step++) {
      const i64 first = step / LANES * GROUP * LANES + step % LANES;
      for (u64 v = 0; i64(v * BYTES) < b.columns; v++) {
        const i64 bytes = smaller<i64>(BYTES, b.columns - v * BYTES);
        Vector group[GROUP];
        FW_UNROLL
        for (int i = 0; i < GROUP; i++) {
          const i64 row = first + i * LANES;
          __builtin_prefetch(b.row(row + 2) + v * BYTES, 0, 2);
          group[i] = row < b.rows ? Way::load(b.row(row) + v * BYTES, bytes) : Vector{};
        }
        self.way_.right(self.operands(v) + step * OPERANDS, group);
      }
    }
  }

  // A tile also multiplies whatever lies below the last row, and drops those sums.
  template <int ROWS>
  __attribute__((noinline)) void multiply_rows(Window c, const Lanes* lanes, Update update) const {
    constexpr int WIDTH = TILE_VECTORS * BYTES;
    const Way way = way_;
    Operands sums[ROWS];
    const auto finish = [&](i64 at, i64 bytes, int v) FW_INLINED {
      for (i64 i = 0; i < c.rows; i++)
        update_vector(way, c.row(i) + at, bytes, way.finish(sums[i] + v * PARTS), update);
    };
    i64 at = 0;
    for (; at + WIDTH <= c.columns; at += WIDTH) {
      for (i64 i = 0; i < c.rows; i++)
        for (int line = 0; line < WIDTH; line += CACHE_LINE)
          __builtin_prefetch(c.row(i + TILE_ROWS) + at + line, 0, 2);
      sum_tile<ROWS, OPERANDS>(sums, lanes, operands(at / BYTES));
      for (int v = 0; v < TILE_VECTORS; v++) finish(at + v * BYTES, BYTES, v);
    }
    for (; at < c.columns; at += BYTES) {
      sum_tile<ROWS, PARTS>(sums, lanes, operands(at / BYTES));
      finish(at, smaller<i64>(BYTES, c.columns - at), 0);
    }
  }

  template <int ROWS, int WIDTH>
  __attribute__((noinline)) void sum_tile(Operands* out, const Lanes* lanes,
                                          const Vector* operands) const {
    using Sum = typename Way::Sum;  // In any other type, GCC would copy each sum at each step.
    Sum sums[ROWS][WIDTH] = {};
    const u32 *lane = *lanes, *const last = lane + steps_;
    for (;;) {
      const u32* const end = lane + smaller<u64>(way_.run, last - lane);
      do {
        Vector b[WIDTH];
        FW_UNROLL
        for (int v = 0; v < WIDTH; v++) b[v] = Way::held(operands[v]);
        FW_UNROLL
        for (int i = 0; i < ROWS; i++) {
          const Vector a = Way::held(Vector{} + lane[i * STEPS]);
          FW_UNROLL
          for (int v = 0; v < WIDTH; v++)
            sums[i][v] = Sum(Way::add_product(Vector(sums[i][v]), a, b[v]));
        }
      } while (operands += OPERANDS, ++lane < end);
      hold<Way>(sums);
      if (lane == last) break;
      asm("" ::: "memory");  // The constants of a fold must not take registers before it.
      FW_UNROLL
      for (int i = 0; i < ROWS * WIDTH; i++)
        sums[i / WIDTH][i % WIDTH] = Way::held(Sum(way_.fold(Vector(sums[i / WIDTH][i % WIDTH]))));
    }
    FW_UNROLL
    for (int i = 0; i < ROWS * WIDTH; i++)
      out[i / WIDTH][i % WIDTH] = Vector(sums[i / WIDTH][i % WIDTH]);
  }

  const Way way_;
  Operands* const panel_ = static_cast<Operands*>(workspace());
  i64 steps_ = 0;
};

// This lets `probe` run a way's products.
template <class Way>
struct BoundOf : Way {
  using Vector = typename Way::Vector;
  static FW_INLINE Vector bound(Vector a, const Vector& b) { return Way::add_product(a, a, b); }
};

}  // namespace
}  // namespace field
