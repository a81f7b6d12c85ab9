// The kernel that runs the Ed25519 and X25519 operations of shared/curve. An operand has one row
// for each item. A thread handles one item at a time, and takes items a grid apart. Field
// multiplications bound the speed of everything but the hashes.
#include "curve/field25519.cuh"
#include "curve/staged_table.cuh"
#include "shared/curve/base.h"
#include "shared/curve/search.h"
#include "shared/curve/sign.h"
#include "shared/curve/verify.h"
#include "threads.cuh"

namespace curve {

// Signs from a private copy of messages that others may write to. Copying here saves a short call a
// second launch. Threads past the end read another thread's copy, and store nothing.
template <class Field, class Table>
struct CopyingSigning : Signing<Field, Table> {
  // The messages to copy into `messages`, in the same layout, or null if no copy is needed.
  const u8* originals;

  FW_INLINE void run(const Share<Field>& share) const {
    fill_copies(share, [&](i64 at) { return originals[at]; });
    Signing<Field, Table>::run(share);
    fill_copies(share, [](i64) { return u8(0); });
  }

  template <class Byte>
  FW_INLINE void fill_copies(const Share<Field>& share, Byte byte) const {
    if (!originals) return;
    const Spans& copies = this->messages;
    FW_NO_UNROLL
    for (int i = 0; i < share.count && share.owns(i); i++) {
      const i64 start = share.index(i) * copies.size;
      FW_NO_UNROLL
      for (i64 at = start; at < start + copies.size; at++) copies.data[at] = byte(at);
    }
  }
};

// `pending` has room for `batch` items of each thread, and `slots` for what the work needs.
template <class Work, class Field, int THREADS, int BLOCKS_ON_HOPPER>
__global__ void __launch_bounds__(THREADS, FW_BLOCKS(BLOCKS_ON_HOPPER, divide_up(256, THREADS)))
    run(const __grid_constant__ Work work, i64 total, Pending<Field>* pending, i64 batch,
        Field* slots) {
  const int threads = grid_threads(), thread = grid_thread();
  const int first_in_block = thread - threadIdx.x;
  for (i64 first = 0; first + first_in_block < total; first += batch * threads) {
    // Warps that keep in step run the same loops, which then stay in the instruction cache.
    __syncthreads();
    const i64 left = total - first - (Work::WHOLE_BLOCKS ? first_in_block : thread);
    if (left <= 0) continue;
    const int count = smaller(batch, divide_up(left, threads));
    work.run(Share<Field>{first + thread, total, count, thread, threads, pending, slots});
  }
}

}  // namespace curve
