// Builds the kernels for one instruction set.
//
// Besides the loads and stores of `field::Vectors`, a set supplies one operation: `add_image` adds
// to a sum what a `ByteMap` makes of each byte of a vector. It takes the two as `map` and `operand`
// have prepared them.
#pragma once
#include "erasure/combine.h"
#include "erasure/transform.h"
#include "field/vectors.h"

namespace erasure {
namespace {

// Two byte shuffles look up the images of the low and the high halves of a vector's bytes.
template <class Isa>
struct ByShuffles : Isa {
  using Vector = typename Isa::Vector;
  using Map = field::Pair<Vector>;
  using Operand = field::Pair<Vector>;

  static FW_INLINE Map map(const ByteMap& map) {
    return {Isa::table(map.low), Isa::table(map.high)};
  }

  static FW_INLINE Operand operand(Vector bytes) {
    constexpr u32 NIBBLES = 0x0F0F0F0F;
    return {bytes & NIBBLES, bytes >> 4 & NIBBLES};
  }

  static FW_INLINE Vector add_image(Vector sum, const Map& map, const Operand& operand) {
    sum = Isa::held(sum ^ Isa::look_up(map.first, operand.first));
    return Isa::held(sum ^ Isa::look_up(map.second, operand.second));
  }
};

template <class Isa>
constexpr InstructionSet instruction_set(const char* name) {
  return {name, combine<Isa>, transform<Isa>};
}

}  // namespace
}  // namespace erasure
