#pragma once
#include "shared/base.h"

// A 256-bit value, low word first: the form of seeds, scalars, encoded points and table entries.
struct alignas(16) Words256 {
  u32 word[8];
};
