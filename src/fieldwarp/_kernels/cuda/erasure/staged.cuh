// Storing shards at any address, by way of shared memory.
//
// A store that fills only a part of a 32-byte sector makes the cache fetch the rest, which takes as
// long as several whole ones. So neighbouring lanes exchange bytes until their chunks are aligned.
#pragma once
#include "chunk.cuh"
#include "threads.cuh"

namespace erasure {

// Each lane of a warp stores the first `bytes` of its piece, which may be none. The warp's pieces
// lie one after another in shared memory.
FW_INLINE void store_pieces(u8* to, int bytes, const Chunk<4>* piece) {
  constexpr int BYTES = Chunk<4>::BYTES;
  const u64 previous_end = word_from_lane(bytes == BYTES ? u64(to) + BYTES : 0, lane() + WARP - 1);
  const bool follows = lane() && bytes && previous_end == u64(to);
  const bool is_followed = __ballot_sync(ALL_LANES, follows) >> 1 >> lane() & 1;

  // A lane takes over the end of the piece before it, and leaves its own end to the next.
  const u8* const from = reinterpret_cast<const u8*>(piece);
  const int before = u64(to) % BYTES, end = is_followed ? BYTES - before : bytes;
  int at = follows ? -before : 0;
  if (at == -before && at + BYTES <= end) {
    const int skipped = at & 3;
    const u32* const words = reinterpret_cast<const u32*>(from + at - skipped);
    Chunk<4> chunk;
    FW_UNROLL
    for (int i = 0; i < 4; i++)
      chunk.word[i] = __funnelshift_r(words[i], i < 3 || skipped ? words[i + 1] : 0, 8 * skipped);
    *reinterpret_cast<Chunk<4>*>(to + at) = chunk;
    at += BYTES;
  }
  FW_NO_UNROLL
  for (; at < end; at++) to[at] = from[at];
}

}  // namespace erasure
