// The host twin of the kernels' ptx/shared_memory.cuh.
#pragma once
#include "shared/base.h"

inline u8* dynamic_shared() { return emulator::shared_memory; }

template <class Variable>
Variable& pinned(Variable& variable) {
  return variable;
}
