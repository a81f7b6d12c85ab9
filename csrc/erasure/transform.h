// Shards from other shards by the additive FFT, in the steps of _backends/additive_fft.py.
//
// A piece of every source, up to a KiB long, is copied to a row of the room. The transforms recurse
// depth first, two levels at a time, so that most levels find their rows in the nearest cache, and
// they pass over the parts that have no shard. The vector units bound the speed.
#pragma once
#include <cstring>

#include "erasure/combine.h"
#include "erasure/rows.h"
#include "field/vectors.h"

namespace erasure {
namespace {

// The bytes of each shard that go into one row: a part of a stripe, or some whole stripes.
struct Piece {
  i64 stripe, stripes, column, bytes;
};

template <class Isa>
class Transformer {
 public:
  Transformer(Shards shards, const Transform& plan, Window room, Piece piece)
      : shards_(shards),
        plan_(plan),
        room_(room),
        piece_(piece),
        rows_(room.columns),
        size_(i64(1) << plan.levels) {}

  void run() const {
    for (i64 p = 0; p < plan_.sources.count; p++)
      interpolate(p * size_, plan_.sources.starts[p], plan_.levels);
    for (i64 q = 0; q < plan_.targets.count; q++) {
      if (plan_.couples_by_weights() && q % TARGETS_AT_ONCE == 0) couple_by_weights(q);
      add_other_terms(q);
      evaluate(q * size_, plan_.targets.starts[q], plan_.levels);
    }
  }

 private:
  using Vector = typename Isa::Vector;

  static FW_INLINE bool is_empty(const Blocks& blocks, i64 row, int levels) {
    return blocks.filled_before[row] == blocks.filled_before[row + (i64(1) << levels)];
  }

  // The blocks of targets take turns in the room's last rows.
  FW_INLINE u8* target_row(i64 row) const {
    return room_.row(plan_.sources.count * size_ + (row & (plan_.together() * size_ - 1)));
  }

  // An odd number of levels starts with a single one, at the top.
  static FW_INLINE int levels_below(int levels) { return (levels - 1) & ~1; }

  // Turns the sources of 2^levels rows, from this row and point on, into coefficients.
  void interpolate(i64 row, i64 point, int levels) const {
    if (is_empty(plan_.sources, row, levels))
      return void(std::memset(room_.row(row), 0, room_.stride << levels));
    if (!levels) return read(row);
    const int below = levels_below(levels);
    for (i64 i = 0; i < i64(1) << levels; i += i64(1) << below)
      interpolate(row + i, point + i, below);
    butterflies<true>(room_.row(row), point, levels);
  }

  // Turns coefficients into targets.
  void evaluate(i64 row, i64 point, int levels) const {
    if (is_empty(plan_.targets, row, levels)) return;
    if (!levels) return write(row);
    butterflies<false>(target_row(row), point, levels);
    const int below = levels_below(levels);
    for (i64 i = 0; i < i64(1) << levels; i += i64(1) << below) evaluate(row + i, point + i, below);
  }

  // Takes 2^levels rows through their levels above `levels_below`.
  template <bool INVERSE>
  FW_INLINE void butterflies(u8* first, i64 point, int levels) const {
    const i64 count = i64(1) << levels_below(levels), apart = count * room_.stride;
    const u16* const twiddles = plan_.twiddles + point;
    for (u8* row = first; row < first + apart; row += room_.stride)
      if (levels % 2)
        rows_.template one_level<INVERSE>(row, apart, twiddles[count]);
      else
        rows_.template two_levels<INVERSE>(row, apart, twiddles[2 * count], twiddles[count],
                                           twiddles[3 * count]);
  }

  // Sums the coefficients of a few blocks of targets from those of the other blocks, with each
  // block as one shard.
  void couple_by_weights(i64 first) const {
    const i64 sources = plan_.sources.count;
    const i64 targets = smaller<i64>(TARGETS_AT_ONCE, plan_.targets.count - first);
    const ByteMap* maps[TARGETS_AT_ONCE * MOST_WEIGHTED_SOURCES];
    for (i64 i = 0; i < targets * sources; i++)
      maps[i] = PRODUCTS + plan_.couplings[first * sources + i];
    Stripe stripe;
    stripe.weights = {maps, targets, sources}, stripe.addends[0] = nullptr;
    for (i64 p = 0; p < sources; p++) stripe.sources[p] = room_.row(p * size_);
    for (i64 q = 0; q < targets; q++) stripe.targets[q] = target_row(q * size_);
    combine_range<Isa>(stripe, 0, size_ * room_.stride);
  }

  // Adds to a block of targets the derivative of its own sources, and any couplings that are left.
  void add_other_terms(i64 q) const {
    const u16* const couplings = plan_.couplings + q * plan_.sources.count;
    for (i64 row = 0; row < size_; row++) {
      u8* const sum = target_row(q * size_ + row);
      bool is_begun = plan_.couples_by_weights();
      const auto add = [&](i64 term, u32 factor) {
        if (is_begun) return rows_.template scale<true>(sum, room_.row(term), factor);
        rows_.template scale<false>(sum, room_.row(term), factor), is_begun = true;
      };
      for (i64 p = 0; p < plan_.sources.count; p++) {
        const i64 same = p * size_ + row;
        if (!couplings[p])
          for (int level = 0; level < plan_.levels; level++) {
            if (!(row >> level & 1)) add(same + (i64(1) << level), plan_.slopes[level]);
          }
        else if (!plan_.couples_by_weights())
          add(same, couplings[p]);
      }
      if (!is_begun) std::memset(sum, 0, room_.columns);
    }
  }

  // Calls `visit` with each offset in a row, and the bytes of the shard that belong there: a vector
  // of them, or fewer.
  template <class Visit>
  FW_INLINE void each_vector(Window shard, Visit visit) const {
    const i64 bytes = piece_.bytes, upper_half = room_.columns / 2;
    const auto span = [=](i64 offset, u8* from, i64 count) FW_INLINED {
      const i64 whole = count - count % Isa::BYTES;
      for (i64 at = 0; at < whole; at += Isa::BYTES) visit(offset + at, from + at, Isa::BYTES);
      if (whole < count) visit(offset + whole, from + whole, count - whole);
    };
    const auto run = [=](i64 offset, u8* from, i64 count) FW_INLINED {
      span(offset / 2, from, count / 2), span(upper_half + offset / 2, from + count / 2, count / 2);
    };
    for (i64 i = 0; i < piece_.stripes; i++) {
      u8* const from = shard.row(piece_.stripe + i) + piece_.column;
      const i64 offset = i * bytes, whole = bytes - bytes % RUN;
      if (plan_.is_wide) {
        for (i64 at = 0; at < whole; at += RUN) run(offset + at, from + at, RUN);
        run(offset + whole, from + whole, bytes - whole);
      } else {
        span(offset, from, bytes);
      }
    }
  }

  // Short stripes are scaled sooner side by side, in whole vectors.
  FW_INLINE bool scales_on_the_way() const {
    return !plan_.is_wide && piece_.bytes >= 8 * Isa::BYTES;
  }

  // Copies a shard's piece into a row, or else out of it, times a factor in GF(2^8).
  template <bool INTO_ROW>
  FW_INLINE void copy(u8* row, Window shard, u32 factor) const {
    if (factor == 1)
      return each_vector(shard, [=](i64 at, u8* own, i64 bytes) {
        u8 *const to = INTO_ROW ? row + at : own, *const from = INTO_ROW ? own : row + at;
        if (bytes == Isa::BYTES) return Isa::store(to, Isa::held(Isa::load(from, bytes)), bytes);
        std::memcpy(to, from, bytes);
      });
    each_vector(shard, [=, map = Isa::map(PRODUCTS[factor])](i64 at, u8* own, i64 bytes) {
      const auto operand = Isa::operand(Isa::load(INTO_ROW ? own : row + at, bytes));
      Isa::store(INTO_ROW ? row + at : own, Isa::add_image(Vector{}, map, operand), bytes);
    });
  }

  // The processor cannot foresee the next shard, so the piece of one a few rows on is asked for.
  FW_INLINE void look_ahead(const Blocks& blocks, const Window* shards, i64 row) const {
    constexpr int ROWS_AHEAD = 4, CACHE_LINE = 64;
    if ((row += ROWS_AHEAD) >= blocks.count * size_ || blocks.shards[row] < 0) return;
    const u8* const first = shards[blocks.shards[row]].row(piece_.stripe) + piece_.column;
    for (i64 at = 0; at < piece_.bytes; at += CACHE_LINE) __builtin_prefetch(first + at, 0, 2);
  }

  FW_INLINE void read(i64 row) const {
    look_ahead(plan_.sources, shards_.sources, row);
    u8* const to = room_.row(row);
    const u32 factor = plan_.sources.factors[row], on_the_way = scales_on_the_way() ? factor : 1;
    copy<true>(to, shards_.sources[plan_.sources.shards[row]], on_the_way);
    if (plan_.is_wide) rows_.convert(to, TO_ELEMENTS);
    if (factor != on_the_way) rows_.template scale<false>(to, to, factor);
  }

  FW_INLINE void write(i64 row) const {
    look_ahead(plan_.targets, shards_.targets, row);
    u8* const sum = target_row(row);
    const int shard = plan_.targets.shards[row];
    const u32 factor = plan_.targets.factors[row];
    const u32 on_the_way = scales_on_the_way() && !shards_.addends ? factor : 1;
    if (factor != on_the_way) rows_.template scale<false>(sum, sum, factor);
    if (plan_.is_wide) rows_.convert(sum, TO_SYMBOLS);
    if (shards_.addends)
      each_vector(shards_.addends[shard], [=](i64 at, u8* from, i64 bytes) {
        Isa::store(sum + at, Isa::load(sum + at, bytes) ^ Isa::load(from, bytes), bytes);
      });
    copy<false>(sum, shards_.targets[shard], on_the_way);
  }

  const Shards shards_;
  const Transform& plan_;
  const Window room_;
  const Piece piece_;
  const Rows<Isa> rows_;
  const i64 size_;  // A block has so many rows.
};

template <class Isa>
void transform(Shards shards, const Transform& plan, Window room) {
  const i64 stripes = shards.targets->rows, length = shards.targets->columns;
  const i64 fitting = room.columns / length;
  const i64 together = fitting ? fitting : 1;
  for (i64 stripe = 0; stripe < stripes; stripe += together)
    for (i64 column = 0; column < length; column += room.columns) {
      const Piece piece = {stripe, smaller(together, stripes - stripe), column,
                           smaller(room.columns, length - column)};
      Transformer<Isa>(shards, plan, room, piece).run();
    }
}

}  // namespace
}  // namespace erasure
