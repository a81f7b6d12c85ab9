// The host twin of the kernels' ptx/shared_memory.cuh.
#pragma once
#include "shared/base.h"

inline u8* dynamic_shared() { return emulator::shared_memory; }

inline u32 shared_address(const void* pointer) {
  return static_cast<const u8*>(pointer) - emulator::shared_memory;
}

inline const void* at_shared_address(u32 address) { return emulator::shared_memory + address; }

template <class Variable>
Variable& pinned(Variable& variable) {
  return variable;
}
