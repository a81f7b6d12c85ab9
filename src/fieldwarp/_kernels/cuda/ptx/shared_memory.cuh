// Access to dynamic shared memory, and the 32-bit addresses that PTX instructions take for it.
#pragma once
#include "shared/base.h"

// Returns the shared memory that the launch asked for.
FW_INLINE u8* dynamic_shared() {
  extern __shared__ __align__(128) u8 bytes[];
  return bytes;
}

FW_INLINE u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

FW_INLINE const void* at_shared_address(u32 address) { return __cvta_shared_to_generic(address); }

// Returns a variable in shared memory by an address that stays in a register. Hopper's compiler
// would work it out anew at many uses, each time with a slow instruction. All lanes must call this.
template <class Variable>
FW_INLINE Variable& pinned(Variable& variable) {
  const u32 address = __shfl_sync(~0u, shared_address(&variable), 0);
  return *static_cast<Variable*>(__cvta_shared_to_generic(address));
}
