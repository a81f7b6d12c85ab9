// Shards as weighted sums of other shards, each at an address of its own.
//
// Nothing is copied: a few vectors of every source are read once for up to four targets, whose
// sums stay in registers. Memory bounds the speed, until the targets are many.
#pragma once
#include "erasure/erasure.h"

namespace erasure {
namespace {

// Targets after the first few find this much of the sources in the second-level cache.
constexpr int SOURCE_BYTES_AT_ONCE = 256 << 10;
// So many streams are more than the processor foresees.
constexpr int LOOK_AHEAD = 512, CACHE_LINE = 64;

// One stripe of a few targets and of all the sources.
struct Stripe {
  u8 *targets[TARGETS_AT_ONCE], *addends[TARGETS_AT_ONCE], *sources[MOST_WEIGHTED_SOURCES];
  Weights weights;
};

// Combines VECTORS vectors, each of `bytes`, at this offset in every shard. The last starts
// `overlap` bytes early.
template <class Isa, int TARGETS, int VECTORS>
FW_INLINE void combine_vectors(const Stripe& stripe, i64 offset, i64 bytes, i64 overlap = 0) {
  constexpr int BYTES = Isa::BYTES;
  const auto place = [=](int v) { return v * BYTES - (v + 1 < VECTORS ? 0 : overlap); };
  typename Isa::Vector sums[TARGETS][VECTORS] = {};
  const Weights weights = stripe.weights;
  for (i64 j = 0; j < weights.columns; j++) {
    const u8* const source = stripe.sources[j] + offset;
    for (int line = 0; line < VECTORS * BYTES; line += CACHE_LINE)
      __builtin_prefetch(source + LOOK_AHEAD + line, 0, 2);
    typename Isa::Operand operands[VECTORS];
    FW_UNROLL
    for (int v = 0; v < VECTORS; v++)
      operands[v] = Isa::operand(Isa::load(source + place(v), bytes));
    FW_UNROLL
    for (int i = 0; i < TARGETS; i++) {
      const auto weight = Isa::map(*weights.maps[i * weights.columns + j]);
      FW_UNROLL
      for (int v = 0; v < VECTORS; v++)
        sums[i][v] = Isa::add_image(sums[i][v], weight, operands[v]);
    }
  }
  FW_UNROLL
  for (int n = 0; n < TARGETS * VECTORS; n++)
    sums[n / VECTORS][n % VECTORS] = Isa::held(sums[n / VECTORS][n % VECTORS]);
  FW_UNROLL
  for (int i = 0; i < TARGETS; i++) {
    typename Isa::Vector results[VECTORS];
    FW_UNROLL
    for (int v = 0; v < VECTORS; v++) {
      results[v] = sums[i][v];
      if (stripe.addends[0]) results[v] ^= Isa::load(stripe.addends[i] + offset + place(v), bytes);
    }
    FW_UNROLL
    for (int v = 0; v < VECTORS; v++)
      Isa::store(stripe.targets[i] + offset + place(v), results[v], bytes);
  }
}

template <class Isa, int TARGETS = TARGETS_AT_ONCE>
void combine_range(const Stripe& stripe, i64 offset, i64 end) {
  if constexpr (TARGETS > 1)
    if (stripe.weights.rows < TARGETS) return combine_range<Isa, TARGETS - 1>(stripe, offset, end);
  constexpr int BYTES = Isa::BYTES, VECTORS = Isa::VECTORS_AT_ONCE;
  if (end - offset < BYTES) return combine_vectors<Isa, TARGETS, 1>(stripe, offset, end - offset);
  // Parts of vectors are slow to load. So the last one overlaps the one before, in the same pass.
  const i64 overlap = (offset - end) & (BYTES - 1);
  const i64 last = overlap ? end + overlap - 2 * BYTES : end;
  for (; offset + VECTORS * BYTES <= last; offset += VECTORS * BYTES)
    combine_vectors<Isa, TARGETS, VECTORS>(stripe, offset, BYTES);
  for (; offset < last; offset += BYTES) combine_vectors<Isa, TARGETS, 1>(stripe, offset, BYTES);
  if (overlap) combine_vectors<Isa, TARGETS, 2>(stripe, offset, BYTES, overlap);
}

template <class Isa>
void combine(Shards shards, Weights weights) {
  const i64 length = shards.targets->columns;
  const i64 piece =
      SOURCE_BYTES_AT_ONCE / MOST_WEIGHTED_SOURCES * (MOST_WEIGHTED_SOURCES / weights.columns);
  Stripe stripe;
  for (i64 row = 0; row < shards.targets->rows; row++) {
    for (i64 j = 0; j < weights.columns; j++) stripe.sources[j] = shards.sources[j].row(row);
    for (i64 start = 0, end; start < length; start = end) {
      end = start + piece + Isa::BYTES <= length ? start + piece : length;
      for (i64 top = 0; top < weights.rows; top += TARGETS_AT_ONCE) {
        const i64 count = smaller<i64>(TARGETS_AT_ONCE, weights.rows - top);
        stripe.weights = {weights.maps + top * weights.columns, count, weights.columns};
        for (i64 i = 0; i < count; i++) {
          stripe.targets[i] = shards.targets[top + i].row(row);
          stripe.addends[i] = shards.addends ? shards.addends[top + i].row(row) : nullptr;
        }
        combine_range<Isa>(stripe, start, end);
      }
    }
  }
}

}  // namespace
}  // namespace erasure
