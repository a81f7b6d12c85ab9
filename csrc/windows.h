// Searches and copies in a matrix, which need no arithmetic. Sizes count bytes.
#pragma once
#include "shared/base.h"

namespace windows {

// Writes the numbers of the rows that are not all zeros, and returns their count.
i64 nonzero_rows(Window matrix, i64* rows);

// How many bytes at the start of every row are zero.
i64 leading_zero_bytes(Window matrix);

// Copies some columns, which ascend, of elements that have 1, 8 or 32 bits.
void take_columns(Window out, Window matrix, int element_bits, const i64* columns, i64 count);

}  // namespace windows
