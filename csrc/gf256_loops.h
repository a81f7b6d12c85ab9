// The loops around an instruction set's inner GF(2^8) kernel. Each such file builds its own copy.
//
// A product goes through B in strips of STRIP columns by DEPTH rows. A Kernel supplies
//   Row and prepare(field, bytes, row): one row of a strip, in the form that it multiplies fastest;
//   multiply<ROWS>(field, a, strip, depth, sums): ROWS rows of A, DEPTH apart, times a strip.
#pragma once
#include <cstring>
#include <memory>

#include "gf256.h"
#include "shared/gf256.h"

namespace gf256 {
namespace {

constexpr int STRIP = 64, DEPTH = 128, BAND = 512, TILE_ROWS = 4;
static_assert(DEPTH >= IN_PLACE_LIMIT && BAND >= IN_PLACE_LIMIT);

// A band of A stays in the second-level cache while the strips pass through the first.
template <class Kernel>
struct Scratch {
  typename Kernel::Row strip[DEPTH];
  u8 band[BAND][DEPTH];
};

template <class Kernel, int ROWS>
FW_INLINE void update_tile(const Field& field, const Scratch<Kernel>& scratch, int depth, Window c,
                           int first_row, bool accumulate) {
  for (int i = 0; i < ROWS; i++) {
    __builtin_prefetch(c.row(first_row + i), 1);
    __builtin_prefetch(c.row(first_row + i) + c.columns - 1, 1);
  }
  alignas(64) u8 sums[ROWS][STRIP];
  Kernel::template multiply<ROWS>(field, scratch.band[first_row], scratch.strip, depth, sums);
  const u8 keep = accumulate ? 0xFF : 0;
  for (int i = 0; i < ROWS; i++) {
    u8* __restrict out = c.row(first_row + i);
    if (c.columns == STRIP)
      for (int j = 0; j < STRIP; j++) out[j] = (out[j] & keep) ^ sums[i][j];
    else
      for (int j = 0; j < c.columns; j++) out[j] = (out[j] & keep) ^ sums[i][j];
  }
}

// The band of A in `scratch` times one strip of B.
template <class Kernel>
void update_strip(const Field& field, Scratch<Kernel>& scratch, Window c, Window b,
                  bool accumulate) {
  u8 padded[STRIP] = {};
  for (int k = 0; k < b.rows; k++) {
    const u8* bytes = b.row(k);
    if (b.columns < STRIP) bytes = static_cast<u8*>(std::memcpy(padded, bytes, b.columns));
    __builtin_prefetch(bytes + 2 * STRIP - 1, 0, 2);
    Kernel::prepare(field, bytes, scratch.strip[k]);
  }
  int row = 0;
  for (; row + TILE_ROWS <= c.rows; row += TILE_ROWS)
    update_tile<Kernel, TILE_ROWS>(field, scratch, b.rows, c, row, accumulate);
  for (; row < c.rows; row++) update_tile<Kernel, 1>(field, scratch, b.rows, c, row, accumulate);
}

template <class Kernel>
void product(const Field& field, Window c, Window a, Window b, bool accumulate) {
  static thread_local const std::unique_ptr<Scratch<Kernel>> scratch(new Scratch<Kernel>);
  for (i64 top = 0; top < c.rows; top += BAND) {
    const i64 rows = smaller<i64>(BAND, c.rows - top);
    for (i64 k = 0; k < a.columns; k += DEPTH) {
      const i64 depth = smaller<i64>(DEPTH, a.columns - k);
      for (i64 i = 0; i < rows; i++) std::memcpy(scratch->band[i], a.row(top + i) + k, depth);
      for (i64 left = 0; left < c.columns; left += STRIP) {
        const i64 columns = smaller<i64>(STRIP, c.columns - left);
        update_strip(field, *scratch, {c.row(top) + left, rows, columns, c.stride},
                     {b.row(k) + left, depth, columns, b.stride}, accumulate || k > 0);
      }
    }
  }
}

template <class Kernel>
i64 probe(const Field& field, int repeats) {
  constexpr int SHORT_DEPTH = smaller<int>(DEPTH, 16384 / sizeof(typename Kernel::Row));
  const auto scratch = std::make_unique<Scratch<Kernel>>();
  std::memcpy(scratch->band, field.products, TILE_ROWS * DEPTH);
  alignas(64) u8 sums[TILE_ROWS][STRIP];
  for (int i = 0; i < repeats; i++) {
    Kernel::template multiply<TILE_ROWS>(field, scratch->band[0], scratch->strip, SHORT_DEPTH,
                                         sums);
    asm volatile("" : : "r"(sums), "r"(scratch.get()) : "memory");
  }
  return i64(repeats) * SHORT_DEPTH * sizeof sums;
}

// Written for the compiler to vectorise.
void multiply_elements(const Field& field, const u8* a, const u8* b, u8* out, i64 count) {
  const u32 polynomial = field.polynomial;
  i64 i = 0;
  for (; i + 4 <= count; i += 4) {
    u32 x, y;
    std::memcpy(&x, a + i, 4);
    std::memcpy(&y, b + i, 4);
    x = multiply(x, y, polynomial);
    std::memcpy(out + i, &x, 4);
  }
  for (; i < count; i++) out[i] = multiply(a[i], b[i], polynomial);
}

}  // namespace
}  // namespace gf256
