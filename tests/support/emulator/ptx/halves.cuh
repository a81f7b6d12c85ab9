// The host twin of the kernels' ptx/halves.cuh, for results that are subnormal.
#pragma once
#include <cmath>

#include "shared/base.h"

inline u32 multiply_add_halves(u32 a, u32 b, u32 c) {
  u32 sums = 0;
  for (const int shift : {0, 16}) {
    const auto value = [&](u32 word) {
      const int half = word >> shift & 0xFFFF, exponent = half >> 10 & 31, fraction = half & 1023;
      const double size = std::ldexp(exponent ? 1024 + fraction : 2 * fraction, exponent - 25);
      return half >> 15 ? -size : size;
    };
    const double units = std::nearbyint(std::ldexp(value(a) * value(b) + value(c), 24));
    if (std::abs(units) >= 1024) __builtin_trap();
    sums |= (u32(std::signbit(units)) << 15 | u32(std::abs(units))) << shift;
  }
  return sums;
}
