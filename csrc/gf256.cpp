#include "gf256.h"

#include <algorithm>

#include "shared/gf256.h"

namespace gf256 {

Field::Field(u32 polynomial) : polynomial(polynomial) {
  for (u32 constant = 0; constant < 256; constant++) {
    inverse[constant] = invert(constant, polynomial);
    for (u32 nibble = 0; nibble < 16; nibble++) {
      products[constant].low[nibble] = multiply(constant, nibble, polynomial);
      products[constant].high[nibble] = multiply(constant, nibble << 4, polynomial);
    }
  }
}

std::vector<const InstructionSet*> instruction_sets() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return {&AVX2, &PORTABLE};
#endif
  return {&PORTABLE};
}

void invert_elements(const Field& field, const u8* in, u8* out, i64 count) {
  std::transform(in, in + count, out, [&](u8 element) { return field.inverse[element]; });
}

void reduce_block(const InstructionSet& kernels, const Field& field, Window block,
                  int* pivot_rows) {
  std::vector<u8> factors(block.rows), used(block.rows), scaled(block.columns);
  for (i64 column = 0; column < block.columns; column++) {
    int pivot = -1;
    for (int row = block.rows - 1; row >= 0; row--) {
      factors[row] = block.row(row)[column];
      if (factors[row] && !used[row]) pivot = row;
    }
    pivot_rows[column] = pivot;
    if (pivot < 0) continue;
    used[pivot] = true;

    // The column is cleared, and takes the place of the identity's column for this row.
    for (int row = 0; row < block.rows; row++) block.row(row)[column] = row == pivot;
    const Field::NibbleProducts& scale = field.products[field.inverse[factors[pivot]]];
    std::transform(block.row(pivot), block.row(pivot) + block.columns, scaled.begin(),
                   [&](u8 element) { return scale.low[element % 16] ^ scale.high[element / 16]; });
    kernels.product(field, block, {factors.data(), block.rows, 1, 1},
                    {scaled.data(), 1, block.columns, 0}, true);
    std::copy(scaled.begin(), scaled.end(), block.row(pivot));
  }
}

}  // namespace gf256
