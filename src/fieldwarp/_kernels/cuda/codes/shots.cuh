// The arrays of a launch of the decoder's kernels, in which a thread block has one shot.
#pragma once
#include "ptx/shared_memory.cuh"
#include "shared/decoding.h"
#include "threads.cuh"

namespace decoding {

struct Shots {
  Window answers, syndromes;
  // A shot's row holds the entries that sort its columns, and then room for the kernel at work.
  Window workspace;
  // The beliefs of so many columns are in shared memory.
  i64 near_columns;

  FW_INLINE const u8* syndrome() const { return syndromes.row(blockIdx.x); }
  FW_INLINE u32* answer() const { return reinterpret_cast<u32*>(answers.row(blockIdx.x)); }
  FW_INLINE u32& status(const Model& model) const { return answer()[model.answer_words()]; }
  FW_INLINE u64* entries() const { return reinterpret_cast<u64*>(workspace.row(blockIdx.x)); }

  // A kernel works in shared memory if the model fits there.
  template <class Item, bool IS_SHARED>
  FW_INLINE Item* room(const Model& model) const {
    if constexpr (IS_SHARED)
      return reinterpret_cast<Item*>(dynamic_shared());
    else
      return reinterpret_cast<Item*>(entries() + model.columns);
  }
};

}  // namespace decoding
