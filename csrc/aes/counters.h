// The counter blocks of CTR and GCM, a step at a time. Only their low 32 bits count, and wrap.
//
// Each class has `take`, which fills a step's vectors with the state before round FIRST_ROUND.
#pragma once
#include "aes/cipher.h"

namespace aes {
namespace {

// Returns a vector of consecutive little-endian counters, `ahead` blocks after this one.
template <class V>
FW_INLINE typename V::Vector counters_from(Block counter, u32 ahead = 0) {
  static constexpr u32 FIRST[4][4] = {{0}, {1}, {2}, {3}};
  return V::add_words(V::repeat(plus(counter, ahead)), load<V>(FIRST));
}

// Counts in constant time, so the counter may be secret.
template <class V>
class PlainCounters {
 public:
  static constexpr int FIRST_ROUND = 0;

  FW_INLINE PlainCounters(const Cipher<false>&, Block first) : next_(counters_from<V>(first)) {}

  template <int N>
  FW_INLINE void take(typename V::Vector (&states)[N]) {
    FW_UNROLL
    for (auto& state : states) {
      state = reversed<V>(next_);
      next_ = V::add_words(next_, V::repeat(of_words(V::BYTES / BLOCK_BYTES)));
    }
  }

 private:
  typename V::Vector next_;
};

// Spares the first two rounds, for a counter that is public.
//
// The first round spreads the counter's last byte over one column, and its other changing bytes
// over the other three. The second substitutes bytes and is otherwise linear. So its result is the
// sum of a term for the last byte, which a table holds, and a term that changes once in 256 blocks.
template <class V>
class CachedCounters {
 public:
  static constexpr int FIRST_ROUND = 3;
  // Fewer bytes do not repay the table.
  static constexpr i64 LEAST_BYTES = 12 << 10;

  FW_INLINE CachedCounters(const Cipher<false>& cipher, Block first) : cipher_(cipher) {
    const u32 last_byte = u8(first[0]);
    overhang_ = last_byte % STEP_BLOCKS;
    const u32 passed = last_byte - overhang_;
    start_ = plus(first, -passed), at_ = passed / PER_VECTOR;
    fill_from(0);
  }

  ~CachedCounters() { wipe_vectors<V>(table_), wipe(offset_); }

  FW_INLINE void take(typename V::Vector (&states)[V::IN_FLIGHT]) {
    if (at_ == VECTORS) next_period();
    FW_UNROLL
    for (int i = 0; i < V::IN_FLIGHT; i++) states[i] = table_[at_ + i] ^ offset_;
    at_ += V::IN_FLIGHT;
  }

 private:
  static constexpr u32 PERIOD = 256, PER_VECTOR = V::BYTES / BLOCK_BYTES;
  static constexpr u32 VECTORS = PERIOD / PER_VECTOR, STEP_BLOCKS = V::IN_FLIGHT * PER_VECTOR;

  FW_INLINE void fill_from(u32 first) {
    for (u32 i = first; i < VECTORS; i++) {
      const auto blocks = reversed<V>(counters_from<V>(start_, i * PER_VECTOR));
      table_[i] = cipher_.after_two_rounds<V>(blocks) ^ offset_;
    }
  }

  FW_INLINE void next_period() {
    start_ = plus(start_, PERIOD), at_ = 0;
    offset_ = V::repeat(cipher_.after_two_rounds(reversed(start_)) ^ V::first(table_[0]));
    fill_from((PERIOD - overhang_) / PER_VECTOR);
  }

  const Cipher<false>& cipher_;
  // The state of block i after `start_` is entry i plus the offset.
  typename V::Vector table_[VECTORS], offset_ = {};
  Block start_;
  // A period is whole steps, so the last byte wraps this many blocks before its end. Their entries
  // are made anew for each period.
  u32 overhang_, at_;
};

// Adds the keystream from `first` on to `size` bytes, which are whole steps. `beside(at)` returns
// the work that goes between the rounds of the step at that offset.
template <class V, template <class> class Counters, class Beside>
FW_INLINE void add_steps(const Cipher<false>& cipher, u8* out, const u8* in, i64 size, Block first,
                         Beside beside) {
  constexpr int STEP = V::IN_FLIGHT * V::BYTES;
  Counters<V> counters(cipher, first);
  for (i64 at = 0; at < size; at += STEP) {
    prefetch<STEP>(in + at), prefetch<STEP>(out + at);
    typename V::Vector stream[V::IN_FLIGHT];
    counters.take(stream);
    cipher.apply<V, Counters<V>::FIRST_ROUND>(stream, beside(at));
    FW_UNROLL
    for (int i = 0; i < V::IN_FLIGHT; i++)
      store(out + at + i * V::BYTES, stream[i] ^ load<V>(in + at + i * V::BYTES));
  }
}

// Adds the keystream from `first` on to any number of bytes.
template <class V>
void add_keystream(const Cipher<false>& cipher, Span out, const u8* in, Block first,
                   bool is_public) {
  constexpr int STEP = V::IN_FLIGHT * V::BYTES;
  const i64 whole = out.size / STEP * STEP;
  const auto nothing = [](i64) { return [](int) {}; };
  if (is_public && whole >= CachedCounters<V>::LEAST_BYTES)
    add_steps<V, CachedCounters>(cipher, out.data, in, whole, first, nothing);
  else
    add_steps<V, PlainCounters>(cipher, out.data, in, whole, first, nothing);
  for (i64 at = whole, left; (left = out.size - at) > 0; at += V::BYTES) {
    const auto stream = cipher.of<V>(reversed<V>(counters_from<V>(first, at / BLOCK_BYTES)));
    V::store_part(out.data + at, left, stream ^ V::load_part(in + at, left));
  }
}

}  // namespace
}  // namespace aes
