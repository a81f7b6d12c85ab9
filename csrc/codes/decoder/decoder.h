// The CPU's decoder, as each instruction set supplies it.
#pragma once
#include "shared/decoding.h"

namespace decoding {

struct InstructionSet {
  const char* name;
  // A vector holds so many shots.
  int lanes;
  // Fills a row of `answers` for each row of `syndromes`. It may throw std::bad_alloc.
  void (*decode)(const Model& model, Window answers, Window syndromes);
};

extern const InstructionSet GFNI, AVX2, PORTABLE;

}  // namespace decoding
