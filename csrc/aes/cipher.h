// The block cipher on a processor's AES instructions, for vectors of one block or of several.
#pragma once
#include <algorithm>
#include <cstring>

#include "aes/aes.h"
#include "shared/aes_schedule.h"
#include "shared/constant_time.h"

#ifdef __aarch64__
#include "aes/block_arm.h"
#else
#include "aes/block_x86.h"
#endif

namespace aes {
namespace {  // Each instruction set's file gets a copy of its own.

using Block = BlockInstructions::Vector;

FW_INLINE Block of_halves(u64 low, u64 high = 0) { return Block{i64(low), i64(high)}; }

FW_INLINE Block of_words(u32 first, u32 second = 0, u32 third = 0, u32 fourth = 0) {
  typedef u32 Words __attribute__((vector_size(BLOCK_BYTES)));
  return Block(Words{first, second, third, fourth});
}

FW_INLINE Block in_each_word(u32 word) { return of_words(word, word, word, word); }

// The operations of a width of vector. Each works within the blocks of a vector, unless it says so.
// These come from the processor's instructions:
//   round, last_round       do a round, and add the key after it, or before it if ADDS_KEY_FIRST;
//   product<0xBA>           multiplies half A of one block by half B of another, without carries;
//   shuffle, swap_halves    rearrange the bytes;
//   add_words               adds words of 32 bits;
//   halves_up, halves_down  shift each half by its own number of bits, up to 64;
//   bytes_up, bytes_down    shift a block by whole bytes.
struct Narrow : BlockInstructions {
  static constexpr int BYTES = 16;
  static constexpr int IN_FLIGHT = 8;  // As many vectors as keep the AES unit busy.

  static FW_INLINE Vector repeat(Block x) { return x; }
  static FW_INLINE Vector widen(Block x) { return x; }  // With zeros.
  static FW_INLINE Block first(Vector x) { return x; }
  static FW_INLINE Block sum(Vector x) { return x; }  // Of its blocks.
  // The last block of one vector, and then all but the last of the next.
  static FW_INLINE Vector after(Vector x, Vector) { return x; }

  // These move `size` bytes or a whole vector, whichever is less. The rest reads as zero.
  static FW_INLINE Vector load_part(const u8* from, i64 size) {
    if (Vector whole; size >= BYTES) return std::memcpy(&whole, from, BYTES), whole;
    Vector x = {};
    return std::memcpy(&x, from, size), x;
  }
  static FW_INLINE void store_part(u8* to, i64 size, Vector x) {
    if (size >= BYTES) return void(std::memcpy(to, &x, BYTES));
    const Vector part = x;  // Only this copy goes through memory.
    std::memcpy(to, &part, size);
  }
};

// Adds to the lowest 32 bits of a block, which wrap.
FW_INLINE Block plus(Block counter, u32 count) {
  return Narrow::add_words(counter, of_words(count));
}

template <class V = Narrow>
FW_INLINE typename V::Vector load(const void* from) {
  typename V::Vector x;
  return std::memcpy(&x, from, sizeof x), x;
}

template <class Vector>
FW_INLINE void store(void* to, Vector x) {
  std::memcpy(to, &x, sizeof x);
}

template <class V = Narrow>
FW_INLINE typename V::Vector reversed(typename V::Vector x) {
  return V::shuffle(x, V::repeat(of_halves(0x08090A0B0C0D0E0F, 0x0001020304050607)));
}

// Zeroes whole vectors. `wipe` would become a string instruction, which is slow to start.
template <class V, class T>
FW_INLINE void wipe_vectors(T& secret) {
  typename V::Vector zero = {};
  asm("" : FW_IN_VECTOR(zero));
  _Pragma("GCC unroll 16") for (size_t at = 0; at < sizeof secret; at += V::BYTES)
      store(reinterpret_cast<u8*>(&secret) + at, zero);
  asm volatile("" : : "r"(&secret) : "memory");
}

// Asks for the bytes that a step of this size will use a page later.
template <int BYTES>
FW_INLINE void prefetch(const u8* step) {
  if (!Narrow::gains_by_prefetching()) return;
  FW_UNROLL
  for (int at = 0; at < BYTES; at += 64)
    __builtin_prefetch(reinterpret_cast<const void*>(u64(step) + 4096 + at), 0, 2);
}

template <bool DECRYPT>
class Cipher {
 public:
  explicit Cipher(Span key) : rounds_(rounds_for(key.size)) {
    if (key.size % BLOCK_BYTES)
      expand_by_words(key);
    else if (key.size == BLOCK_BYTES)
      expand_by_blocks<1>(key.data);
    else
      expand_by_blocks<2>(key.data);
    if constexpr (DECRYPT) {
      std::reverse(keys_, keys_ + rounds_ + 1);
      for (int i = 1; i < rounds_; i++) keys_[i] = Narrow::unmix_columns(keys_[i]);
    }
  }

  ~Cipher() { wipe_vectors<Narrow>(keys_); }

  // Runs the rounds from FIRST on, where round 0 only adds a key. `between(i)` runs among them for
  // each i below N, and gives the other units work meanwhile.
  template <class V, int FIRST = 0, int N, class Between>
  FW_INLINE void apply(typename V::Vector (&x)[N], Between between) const {
    const auto with_key = [&](int number, auto operation) {
      const auto key = V::repeat(keys_[number]);
      FW_UNROLL
      for (int i = 0; i < N; i++) x[i] = operation(x[i], key);
    };
    const auto round = [](auto y, auto key) { return V::template round<DECRYPT>(y, key); };
    constexpr int START = std::max(FIRST, 1);
    const auto add = [](auto y, auto key) { return y ^ key; };
    if (FIRST == 0 && !LAG) with_key(0, add);
    FW_UNROLL
    for (int i = 0; i < 10 - START; i++) {
      with_key(START + i - LAG, round);
      if (i < N) between(i);
    }
    for (int number = 10 - LAG; number < rounds_ - LAG; number += 2)
      with_key(number, round), with_key(number + 1, round);
    FW_UNROLL
    for (int i = 10 - START; i < N; i++) between(i);
    with_key(rounds_ - LAG,
             [](auto y, auto key) { return V::template last_round<DECRYPT>(y, key); });
    if (LAG) with_key(rounds_, add);
  }

  template <class V = Narrow>
  FW_INLINE typename V::Vector after_two_rounds(typename V::Vector x) const {
    if (!LAG) x ^= V::repeat(keys_[0]);
    x = V::template round<DECRYPT>(x, V::repeat(keys_[1 - LAG]));
    return V::template round<DECRYPT>(x, V::repeat(keys_[2 - LAG]));
  }

  template <class V = Narrow>
  FW_INLINE typename V::Vector of(typename V::Vector x) const {
    typename V::Vector alone[] = {x};
    apply<V>(alone, [](int) {});
    return alone[0];
  }

 private:
  // Where a round begins by adding a key, that is the key of the round before.
  static constexpr int LAG = Narrow::ADDS_KEY_FIRST;

  // With four equal columns, shifting the rows changes nothing, and leaves the S-box alone.
  static FW_INLINE Block substitute(Block columns, Block added = Block{}) {
    return LAG ? Narrow::last_round<false>(columns, Block{}) ^ added
               : Narrow::last_round<false>(columns, added);
  }

  void expand_by_words(Span key) {
    u32 words[SCHEDULE_WORDS];
    expand_key([&](int i) -> u32& { return words[i]; }, key.data, key.size,
               [](u32 word) -> u32 { return substitute(in_each_word(word))[0]; });
    std::memcpy(keys_, words, sizeof(Block) * (rounds_ + 1));
    wipe(words);
  }

  // A key of whole blocks gives a round key at each step.
  template <int BLOCKS>
  void expand_by_blocks(const u8* key) {
    Block earlier = keys_[0] = load(key);
    Block last = keys_[BLOCKS - 1] = load(key + (BLOCKS - 1) * BLOCK_BYTES);
    int constant = 1;
    FW_UNROLL
    for (int i = BLOCKS; i <= 6 + 4 * BLOCKS; i++) {
      const bool rotates = i % BLOCKS == 0;
      const Block order = in_each_word(rotates ? 0x0C0F0E0D : 0x0F0E0D0C);
      Block sums = earlier ^ Narrow::bytes_up<4>(earlier);
      sums ^= Narrow::bytes_up<8>(sums) ^ in_each_word(rotates ? constant : 0);
      keys_[i] = substitute(Narrow::shuffle(last, order), sums);
      earlier = BLOCKS == 1 ? keys_[i] : last, last = keys_[i];
      if (rotates) constant = constant << 1 ^ (constant >> 7) * 0x11B;
    }
  }

  Block keys_[MOST_ROUNDS + 1];
  const int rounds_;
};

// Calls `job(keyed, message)` for each message, with a `Keyed` that is made from its key.
template <class Keyed, class Job>
FW_INLINE void for_each_message(const Batch& batch, Job job) {
  for (i64 message = 0; message < batch.count;) {
    Keyed keyed(batch.keys[message]);
    do job(keyed, message++);
    while (message < batch.count && !batch.keys.stride);
  }
}

}  // namespace
}  // namespace aes
