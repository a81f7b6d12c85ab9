// The CPU's decoder, as each instruction set supplies it.
#pragma once
#include "shared/decoding.h"

namespace decoding {

// All workers take their shots from one batch.
struct Batch {
  Window answers, syndromes;
  // Workers count this up atomically, in a line of the cache that holds nothing else.
  alignas(64) i64 started = 0;
};

// One thread's share of the decoding, which can be paused between its steps.
class Worker {
 public:
  virtual ~Worker();
  // Does one iteration of the shots in hand. Returns false once there are none.
  virtual bool step() = 0;
};

struct InstructionSet {
  const char* name;
  // A vector holds so many shots.
  int lanes;
  // The caller owns the result. It may throw std::bad_alloc.
  Worker* (*new_worker)(const Model& model, Batch& batch);
};

extern const InstructionSet GFNI, AVX2, PORTABLE;

}  // namespace decoding
