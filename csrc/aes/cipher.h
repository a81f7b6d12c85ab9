// The block cipher on x86's AES instructions, for vectors of one block or of several.
#pragma once
#include "runtime/intrinsics.h"

#include <algorithm>
#include <cstring>

#include "aes/aes.h"
#include "shared/aes_schedule.h"
#include "shared/constant_time.h"

namespace aes {
namespace {  // Each instruction set's file gets a copy of its own.

using Block = __m128i;

// The operations of a width of vector. Each works within the blocks of a vector, unless it says so.
struct Narrow {
  using Vector = Block;
  static constexpr int BYTES = 16;
  static constexpr int IN_FLIGHT = 8;  // As many vectors as keep the AES unit busy.

  static FW_INLINE Vector repeat(Block x) { return x; }
  static FW_INLINE Vector widen(Block x) { return x; }  // With zeros.
  static FW_INLINE Block first(Vector x) { return x; }
  static FW_INLINE Block sum(Vector x) { return x; }  // Of its blocks.
  // The last block of one vector, and then all but the last of the next.
  static FW_INLINE Vector after(Vector x, Vector) { return x; }

  template <bool DECRYPT>
  static FW_INLINE Vector round(Vector x, Vector key) {
    return DECRYPT ? _mm_aesdec_si128(x, key) : _mm_aesenc_si128(x, key);
  }
  template <bool DECRYPT>
  static FW_INLINE Vector last_round(Vector x, Vector key) {
    return DECRYPT ? _mm_aesdeclast_si128(x, key) : _mm_aesenclast_si128(x, key);
  }
  template <int HALVES>
  static FW_INLINE Vector product(Vector a, Vector b) {
    return _mm_clmulepi64_si128(a, b, HALVES);
  }

  static FW_INLINE Vector shuffle(Vector x, Vector order) { return _mm_shuffle_epi8(x, order); }
  static FW_INLINE Vector swap_halves(Vector x) { return _mm_shuffle_epi32(x, 0x4E); }
  static FW_INLINE Vector add_words(Vector a, Vector b) { return _mm_add_epi32(a, b); }
  static FW_INLINE Vector halves_up(Vector x, Vector bits) { return _mm_sllv_epi64(x, bits); }
  static FW_INLINE Vector halves_down(Vector x, Vector bits) { return _mm_srlv_epi64(x, bits); }
  template <int COUNT>
  static FW_INLINE Vector bytes_up(Vector x) {
    return _mm_slli_si128(x, COUNT);
  }
  template <int COUNT>
  static FW_INLINE Vector bytes_down(Vector x) {
    return _mm_srli_si128(x, COUNT);
  }

  // These move `size` bytes or a whole vector, whichever is less. The rest reads as zero.
  static FW_INLINE Vector load_part(const u8* from, i64 size) {
    Vector x = {};
    if (size >= BYTES) return _mm_loadu_si128(reinterpret_cast<const Vector*>(from));
    return std::memcpy(&x, from, size), x;
  }
  static FW_INLINE void store_part(u8* to, i64 size, Vector x) {
    if (size >= BYTES) return _mm_storeu_si128(reinterpret_cast<Vector*>(to), x);
    std::memcpy(to, &x, size);
  }
};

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
  return V::shuffle(x, V::repeat(_mm_set_epi64x(0x0001020304050607, 0x08090A0B0C0D0E0F)));
}

// Zeroes whole vectors. `wipe` would become a string instruction, which is slow to start.
template <class V, class T>
FW_INLINE void wipe_vectors(T& secret) {
  typename V::Vector zero = {};
  asm("" : "+v"(zero));
  _Pragma("GCC unroll 16") for (size_t at = 0; at < sizeof secret; at += V::BYTES)
      store(reinterpret_cast<u8*>(&secret) + at, zero);
  asm volatile("" : : "r"(&secret) : "memory");
}

// Asks for the bytes that a step of this size will use a page later. Intel's own prefetching
// stops at each page's end. AMD's does better without help, as long as the accesses ascend.
template <int BYTES>
FW_INLINE void prefetch(const u8* step) {
  if (!__builtin_cpu_is("intel")) return;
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
      for (int i = 1; i < rounds_; i++) keys_[i] = _mm_aesimc_si128(keys_[i]);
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
    if (FIRST == 0) with_key(0, [](auto y, auto key) { return y ^ key; });
    FW_UNROLL
    for (int i = 0; i < 10 - START; i++) {
      with_key(START + i, round);
      if (i < N) between(i);
    }
    for (int number = 10; number < rounds_; number += 2)
      with_key(number, round), with_key(number + 1, round);
    FW_UNROLL
    for (int i = 10 - START; i < N; i++) between(i);
    with_key(rounds_, [](auto y, auto key) { return V::template last_round<DECRYPT>(y, key); });
  }

  template <class V = Narrow>
  FW_INLINE typename V::Vector after_two_rounds(typename V::Vector x) const {
    x = V::template round<DECRYPT>(x ^ V::repeat(keys_[0]), V::repeat(keys_[1]));
    return V::template round<DECRYPT>(x, V::repeat(keys_[2]));
  }

  template <class V = Narrow>
  FW_INLINE typename V::Vector of(typename V::Vector x) const {
    typename V::Vector alone[] = {x};
    apply<V>(alone, [](int) {});
    return alone[0];
  }

 private:
  // With four equal columns, shifting the rows changes nothing, and leaves the S-box alone.
  static FW_INLINE Block substitute(Block columns, Block added = Block{}) {
    return _mm_aesenclast_si128(columns, added);
  }

  void expand_by_words(Span key) {
    u32 words[SCHEDULE_WORDS];
    expand_key([&](int i) -> u32& { return words[i]; }, key.data, key.size,
               [](u32 word) -> u32 { return _mm_cvtsi128_si32(substitute(_mm_set1_epi32(word))); });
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
      const Block order = _mm_set1_epi32(rotates ? 0x0C0F0E0D : 0x0F0E0D0C);
      Block sums = earlier ^ _mm_slli_si128(earlier, 4);
      sums ^= _mm_slli_si128(sums, 8) ^ _mm_set1_epi32(rotates ? constant : 0);
      keys_[i] = substitute(_mm_shuffle_epi8(last, order), sums);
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
