// The interface for running the operations of shared/curve on the CPU.
#pragma once
#include "shared/spans.h"

namespace curve {

constexpr int CPU_WINDOW_BITS = 5;

struct Batch {
  const char* work;
  // The items from `first` on and before `end` are computed.
  i64 first, end;
  const Spans* operands;
  int operand_count;
  i64 option;
};

struct InstructionSet {
  const char* name;
  // Returns false if no Work has the batch's name, or if the operands do not fit it.
  bool (*run)(const Batch& batch);
  // Performs `count` field multiplications, to measure the limit on the speed of `run`.
  u32 (*probe)(i64 count);
  // `run` takes this many items at a time. Up to `most_alone` of them are faster one by one.
  int lanes = 1, most_alone = 0;
};

extern const InstructionSet IFMA, AVX2, MULX, PORTABLE;

// Returns the instruction sets that this processor has, the fastest first, ending in nullptr.
const InstructionSet* const* instruction_sets();

// Calls `set.run`, except for the last items if they are too few for its lanes.
bool run(const InstructionSet& set, const Batch& batch);

}  // namespace curve
