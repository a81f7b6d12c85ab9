// The messages of a batch.
#pragma once
#include "shared/base.h"

struct Span {
  u8* data;
  i64 size;
};

// Rows of `size` bytes, `stride` apart; or, with offsets, the bytes between each and the next.
struct Spans {
  u8* data;
  const i64* offsets;
  i64 size, stride;

  FW_INLINE Span operator[](i64 index) const {
    if (!offsets) return {data + index * stride, size};
    return {data + offsets[index], offsets[index + 1] - offsets[index]};
  }
};
