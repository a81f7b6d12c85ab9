// GF(2^8) matrix kernels on the CPU.
#pragma once
#include <vector>

#include "shared/base.h"

namespace gf256 {

struct Field {
  // What a constant makes of each value of a byte's low and high four bits.
  struct alignas(32) NibbleProducts {
    u8 low[16], high[16];
  };

  explicit Field(u32 polynomial);

  u32 polynomial;
  NibbleProducts products[256];
  u8 inverse[256];
};

// A product may overwrite its right factor while its left one has no side longer than this.
constexpr int IN_PLACE_LIMIT = 128;

// The kernels that each instruction set has its own build of.
struct InstructionSet {
  const char* name;
  // c = a b, or c += a b.
  void (*product)(const Field&, Window c, Window a, Window b, bool accumulate);
  void (*multiply_elements)(const Field&, const u8* a, const u8* b, u8* out, i64 count);
  // Repeats the product's inner loop within the first-level cache. Returns its multiply-adds.
  i64 (*probe)(const Field&, int repeats);
};

extern const InstructionSet AVX2, PORTABLE;

// Those that this processor runs, fastest first.
std::vector<const InstructionSet*> instruction_sets();

void invert_elements(const Field&, const u8* in, u8* out, i64 count);

// Gauss-Jordan elimination of a small block, with the inverse built in place of the pivot columns.
// pivot_rows[c] becomes the row that holds the pivot of column c, or -1.
void reduce_block(const InstructionSet&, const Field&, Window block, int* pivot_rows);

}  // namespace gf256
